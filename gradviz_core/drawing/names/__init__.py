"""Listing the names in a figure, in the form that ``picture.names`` describes.

``contents`` says what each box holds in the graph. ``tables`` gives each name to a box, or to the inner
picture that the box opens. ``levels`` follows the folds down, and renames each picture for each of its uses.
"""
