"""All that speaks to Graphviz."""
