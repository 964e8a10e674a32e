"""What users call themselves: ``draw``, ``make_dot`` and the cell magic in their own process, and the command
line, which runs a batch of one block.
"""
