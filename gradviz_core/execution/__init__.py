"""Running a context in a worker.

``client``, ``script``, ``workers`` and ``sharing`` run in the docs process, and never import torch.
``worker``, ``interpreter`` and ``tracking`` run in the worker. ``protocol`` has every message between them.
"""
