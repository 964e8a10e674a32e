"""From a graph to a smaller one whose boxes each stand for many nodes.

What ran is put in one line, each unit after its inputs. Module calls and repeats are intervals of that line
(``spans``), and like intervals of a repeat's steps make one of the ``regions``. A folded graph is a choice of
regions to open. Each box is an interval, so no choice can make a cycle.

For an operation picture the units are autograd's nodes: start at ``detail``. For a model picture they are the
calls of the forward pass: start at ``model``.
"""
