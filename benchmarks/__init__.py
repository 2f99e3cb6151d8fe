"""Synthetic logs, and the benchmarks of speed and accuracy that the docs quote."""
