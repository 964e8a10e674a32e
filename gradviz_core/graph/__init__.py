"""A graph as plain, immutable data with no torch in it, and its JSON. Recording and the torchviz reader make
one, the cache stores it, and drawing reads it. ``patterns`` and ``claims`` answer questions about it.
"""
