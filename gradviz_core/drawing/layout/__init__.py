"""Where a scene's parts stand. ``grid`` lays out a model picture. Any other scene is written as DOT with
fixed sizes, Graphviz places it in a worker that can be killed, and labels and outlines are adjusted
afterwards. No other package calls Graphviz.
"""
