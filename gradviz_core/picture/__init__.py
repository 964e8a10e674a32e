"""A finished SVG as data, the check that a stored one is safe in a page, and the stylesheet and script.

A warm build needs these and nothing of ``drawing``'s layout.
"""
