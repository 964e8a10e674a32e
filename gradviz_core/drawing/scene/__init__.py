"""What a picture says, with no positions yet: the types of a scene, and the wording that both kinds share.

Facts become text here and in each kind's own ``scene``, once. Nothing reads that text back, so a label can be
reworded freely: only its width reaches the layout.
"""
