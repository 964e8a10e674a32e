"""Where the parts of a picture stand. A layout takes a ``diagram``, which has sizes and no text.

``grid`` lays out a model picture that runs down the page, and ``dot`` has Graphviz lay out any other. Start
at ``engines``.
"""
