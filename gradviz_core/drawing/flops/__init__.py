"""The FLOPs of a forward pass, worked out from its recorded calls.

``formulas`` counts one call from its ``operands``. ``counting`` writes the counts on a graph's calls and
nodes before it is folded, and ``sums`` adds them up for a box. A call is free only if ``known`` says so.
"""
