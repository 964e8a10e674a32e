"""What each box, outline and edge of a model picture stands for, as numbers and the graph's own names.

All that decides how the picture is put together is settled here, such as which boxes touch. ``scene`` then
only words it. Start at ``picture``.
"""
