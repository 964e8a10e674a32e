"""Folding for an operation picture, by autograd's nodes. Start at ``detail``."""
