"""Two or three graphs as the panels of one figure.

``elements`` lists what each graph did, and ``graph.differences`` compares the lists. ``panels`` folds all
graphs alike and has them laid out together, and ``marks`` puts the differences on their scenes.
"""
