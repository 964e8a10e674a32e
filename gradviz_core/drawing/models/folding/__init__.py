"""Folding for a model picture, by what the author wrote: modules, functions, statements and forward calls.

``from_forward`` puts the forward pass in a sequence of ``units``, and ``from_nodes`` does so for a graph that
has none. ``scopes`` nests them, ``opening`` chooses what to open, and ``boxes`` and ``edges`` make the folded
graph. ``insets`` chooses the blocks to draw beside it. Start at ``detail``.
"""
