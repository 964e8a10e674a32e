"""From a ``Graph`` to a picture.

``folding`` decides which nodes share a box, ``facts`` what each box stands for, ``scene`` how that is worded,
``layout`` where it stands, and ``svg`` writes it. ``fit`` tries foldings until the picture fits a column. In
a build, ``client`` has worker processes do all this.
"""
