"""Fills a workbook that its owner made. The XML is edited in place, so all that is not filled survives.

`filling` runs the steps. It is imported only when there is a template, and lxml and formualizer with it.
"""
