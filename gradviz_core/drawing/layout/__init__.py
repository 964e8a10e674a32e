"""Where the parts of a picture stand. A layout takes a ``diagram``, which has sizes and no text.

``grid`` lays out a model picture, which ``turning`` gives its direction. ``dot`` has Graphviz lay out an
operation picture, and stands in for a model picture that is too crowded. Start at ``engines``.
"""
