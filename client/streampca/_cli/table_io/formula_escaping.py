"""Text that a spreadsheet would run as a formula gets a leading apostrophe, and loses it again.

Text that already has apostrophes there gets one more, so that every cell comes back as it was.
"""

from streampca._core.extras import needs_extra

with needs_extra("cli"):
    import polars as pl

_FORMULA = r"^'*(\s*[-+=@]|[\t\r])"
_NUMBER = r"^'*[-+][0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?$"


def escape_columns(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String)
    return frame.with_columns(pl.when(_is_risky(text)).then("'" + text).otherwise(text).name.keep())


def unescape_columns(frame: pl.DataFrame) -> pl.DataFrame:
    text = pl.col(pl.String)
    bare = text.str.strip_prefix("'")
    return frame.with_columns(pl.when(_is_risky(text)).then(bare).otherwise(text).name.keep())


def escape_names(names: list[str]) -> list[str]:
    """
    >>> escape_names(["=1+1", "'=1+1", "-5", "a"])
    ["'=1+1", "''=1+1", '-5', 'a']
    """
    return escape_columns(pl.DataFrame({"name": names})).to_series().to_list()


def unescape_names(names: list[str]) -> list[str]:
    return unescape_columns(pl.DataFrame({"name": names})).to_series().to_list()


def _is_risky(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
