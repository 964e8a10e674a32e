"""Figures from the scripts that sphinx-gallery runs. It is imported only on a site that has a gallery.

``scraper`` records a script's one run, and leaves each graph in a comment of the generated page. There the
directive finds it through ``page``. ``downloads`` keeps the directives out of the readers' notebooks.
"""
