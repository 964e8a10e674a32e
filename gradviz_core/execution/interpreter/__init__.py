"""Running blocks, cells and examples, and choosing what to draw from them."""
