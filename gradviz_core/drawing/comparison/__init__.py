"""Two or three graphs as the panels of one figure.

``of_nodes`` or ``of_units`` lists what each graph did, as elements with all their traits, and
``graph.differences`` compares the lists. ``counting`` keeps the differences that are worth a mark.
``panels`` folds all graphs alike and has them laid out together. ``marks`` puts the differences on their
scenes, and ``summary`` words them.
"""
