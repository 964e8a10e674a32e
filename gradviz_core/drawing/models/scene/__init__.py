"""The scene of a model picture: a row for each layer, in the author's words. Start at ``scene``."""
