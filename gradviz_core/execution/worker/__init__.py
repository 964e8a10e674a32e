"""The process that runs a context. ``server`` loads torch, and ``run_context`` runs each block.

Nothing may be imported here, since ``server`` notes which modules were loaded before it.
"""
