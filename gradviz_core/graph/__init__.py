"""A graph as plain, immutable data with no torch in it, and its JSON.

Recording and the torchviz reader make one, the cache stores it, and drawing reads it. ``select`` says what a
pattern means in it, ``claims`` checks the ``expect`` option, and ``differences`` compares it with others.
"""
