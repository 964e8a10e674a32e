"""The measures, in px, that both a scene and its layout go by."""

LABEL_HEIGHT = 15
STACK_OFFSET = 4  # by which the copy behind a closed repeat sticks out
LETTER = 16  # the circle around the letter of an inset
