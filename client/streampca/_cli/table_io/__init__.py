"""Files to rows of numbers and their labels.

Libraries split and parse. The code here decides the layout from the first lines, holds the rest of
the file to that decision, and stops with the place and the fix where it would have to guess.
"""

from streampca._core.extras import needs_extra

with needs_extra("cli"):
    import polars  # noqa: F401
