"""What a library's developer needs to know of a finding.

`onset` finds its last good night and its first bad one, and `evidence` sets those two side by side.
"""
