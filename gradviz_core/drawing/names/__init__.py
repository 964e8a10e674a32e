"""Listing the names in a figure, in the form that ``picture.names`` describes.

``contents`` asks the selector what each box holds. ``tables`` gives each name to a box, or to the inner
picture that the box opens. ``sheets`` follows the folds down, and renames each picture for each of its uses.
"""
