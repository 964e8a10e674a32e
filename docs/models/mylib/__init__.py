"""A library for the page on API docs."""
