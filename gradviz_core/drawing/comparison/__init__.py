"""Two or three graphs as the panels of one figure.

``steps`` lists what each graph did, and ``graph.differences`` compares the lists. ``panels`` folds all graphs
alike, ``marks`` puts the differences on their scenes, and ``levels`` brings what they share to one height.
"""
