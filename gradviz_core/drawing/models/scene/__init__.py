"""The text of a model picture, made from its ``facts``: a row for each layer, in the author's words.

Start at ``scene``.
"""
