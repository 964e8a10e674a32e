"""The scene of an operation picture, in our theme or in torchviz's."""
