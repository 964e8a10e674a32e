"""The cache folder, and whether an entry is still valid.

A worker logs the files, modules and functions that a run uses. ``dependencies`` stores their hashes in the
entry, and compares them on the next build. ``counted_code`` says which parts of a module those hashes cover.
``figures`` is the record of what each site shows.
"""
