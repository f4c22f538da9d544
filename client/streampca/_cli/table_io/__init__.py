"""Reads files as rows of numbers with their labels, and writes tables of results.

The reader infers the layout from the first lines and requires the rest of the file to follow it.
Where it would have to guess, it stops with the line, the column and the option that settles it.
"""

from streampca._core.extras import needs_extra

with needs_extra("cli"):
    import polars  # noqa: F401
