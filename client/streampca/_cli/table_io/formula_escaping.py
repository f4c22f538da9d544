"""Guards against CSV injection: text that a spreadsheet would run gets a leading apostrophe.

Text that already starts with apostrophes gets one more, so that unescaping restores every cell.
"""

import polars as pl

_FORMULA = r"^'*(\s*[-+=@]|[\t\r])"
_NUMBER = r"^'*[-+][0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?$"
_TEXT = pl.col(pl.String)
_IS_FORMULA = _TEXT.str.contains(_FORMULA) & ~_TEXT.str.contains(_NUMBER)


def escape_columns(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.when(_IS_FORMULA).then("'" + _TEXT).otherwise(_TEXT).name.keep())


def unescape_columns(frame: pl.DataFrame) -> pl.DataFrame:
    bare = _TEXT.str.strip_prefix("'")
    return frame.with_columns(pl.when(_IS_FORMULA).then(bare).otherwise(_TEXT).name.keep())


def escape_names(names: list[str]) -> list[str]:
    """
    >>> escape_names(["=1+1", "'=1+1", "-5", "a"])
    ["'=1+1", "''=1+1", '-5', 'a']
    """
    return escape_columns(pl.DataFrame({"name": names})).to_series().to_list()


def unescape_names(names: list[str]) -> list[str]:
    return unescape_columns(pl.DataFrame({"name": names})).to_series().to_list()
