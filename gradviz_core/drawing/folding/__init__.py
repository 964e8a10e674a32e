"""What both kinds of picture use to fold a graph into boxes that each stand for many nodes.

What ran is put in one sequence, each unit after its inputs. Module calls and repeats are intervals of that
sequence (``spans``), and like intervals of a repeat's steps make one of the ``regions``. A folded graph is a
choice of regions to open. Each box is an interval, so no choice can make a cycle.
"""
