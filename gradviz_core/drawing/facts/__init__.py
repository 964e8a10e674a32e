"""The facts that both kinds of picture give a box or an edge. They are numbers and the graph's own names.

Nothing here words them: ``scene`` does that, once.
"""
