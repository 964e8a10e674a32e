"""From a graph to a smaller one whose nodes stand for many, with nothing untrue in it."""
