"""Our own layout, for model pictures that run down the page.

Everything stands on a grid. ``chains`` splits what each outline holds into a main line and side lines,
``placement`` gives each box and outline its place, ``routing`` finds a way at right angles for each edge, and
``labels`` a place for its text. ``levelling`` places the panels of a comparison together.
Start at ``layout``.
"""
