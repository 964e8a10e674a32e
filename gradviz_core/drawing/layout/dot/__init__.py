"""All that speaks to Graphviz.

A diagram is written as DOT with fixed sizes, Graphviz places it in a worker that can be killed, and labels
and outlines are adjusted afterwards. Start at ``layout``.
"""
