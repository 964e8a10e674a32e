"""Choosing what is loaded once for several contexts. This runs in the docs process, without torch."""
