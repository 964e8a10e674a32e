"""Finding out which files, functions, variables and distributions a run uses.

Nothing may be imported here, since ``worker/server`` loads ``preloaded_modules`` before torch.
"""
