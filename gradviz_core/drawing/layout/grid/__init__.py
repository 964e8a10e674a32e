"""Our own layout, for model pictures. It runs down, in a frame that is turned for the other directions.

Everything stands on a grid. A layout is two lists of stages: ``placement`` gives each box and outline its
place, and ``edges`` gives each edge a way at right angles and a place for its label. ``layout`` runs them in
several manners until the result fits, and ``aligning`` places the panels of a comparison together.
A pyramid is placed in another way: ``streams`` gives it rows and columns, and ``stream_places`` their sizes.
"""
