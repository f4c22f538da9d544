"""Files of several pieces, whose first rows do not tell the whole story."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from streampca._cli.table_io.input_stream import CHUNK_BYTES
from tests.cli.running import as_csv, assert_model_of
from tests.support.data import correlated

BLOCK = correlated(1000, 3)
BODY = as_csv(BLOCK, "")
PASSES = 2 * CHUNK_BYTES // len(BODY) + 5
ROWS = np.tile(BLOCK, (PASSES, 1))
TEXT = "a,b,c\n" + BODY * PASSES


def test_every_row_counts_once(fit):
    assert_model_of(fit(TEXT).json(), ROWS)


def test_parquet_of_several_scans(fit):
    rows = np.tile(BLOCK, (5 * CHUNK_BYTES // BLOCK.nbytes, 1))
    pd.DataFrame(rows, columns=list("abc")).to_parquet("rows.parquet")
    assert_model_of(fit(Path("rows.parquet")).json(), rows)


def test_a_stray_word_far_down_gives_its_line_and_column(fit, cli, model_id):
    # An empty line is a line too.
    text = TEXT.replace("\n", "\n\n", 1) + "1,oops,3\n" + BODY
    assert f"line {len(ROWS) + 3}, column 2 ('b') has 'oops'" in fit(text, code=1).err
    cli("partial-fit", model_id, "table.csv", code=1)
    cli("show", model_id, code=3)


def test_a_quoted_cell_may_span_pieces(fit):
    note = '"' + "words\n" * 2000 + '"'
    lines = BODY.splitlines()
    text = "a,b,c,note\n" + "".join(f"{line},short\n" for line in lines)
    text += "".join(f"{line},{note}\n" for line in lines)
    assert len(text) > CHUNK_BYTES
    assert_model_of(fit(text).json(), np.tile(BLOCK, (2, 1)))


def test_a_column_that_starts_late_is_not_dropped(fit):
    text = "a,b,c,d\n" + BODY.replace("\n", ",\n") * 5 + "1,2,3,4\n"
    assert "line 5002, column 4 ('d')" in fit(text, code=1).err


@pytest.mark.parametrize("lags", [0, 2])
def test_scores_keep_their_order_across_pieces(fit, cli, model_id, lags):
    fields = fit(TEXT, "-k", 2, "--lags", lags).json()
    cli("transform", model_id, "table.csv", "-o", "scores.parquet")
    scores = pd.read_parquet("scores.parquet")[["pc1", "pc2"]].to_numpy()
    lagged = np.hstack([ROWS[lags - lag : len(ROWS) - lag] for lag in range(lags + 1)])
    expected = (lagged - fields["mean"]) @ np.transpose(fields["components"])
    np.testing.assert_allclose(scores[lags:], expected, atol=1e-10)


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_a_failure_leaves_the_earlier_output_as_it_was(cli, fitted, output):
    Path("table.csv").write_text(TEXT + "1,oops,3\n")
    Path(output).write_text("earlier")
    cli("transform", fitted, "table.csv", "-o", output, code=1)
    assert Path(output).read_text() == "earlier"
    assert sorted(os.listdir()) == [output, "table.csv"]


def test_text_too_large_to_transpose_is_refused(fit):
    assert "over 32 MiB" in fit(TEXT * 2, "--transpose", code=1).err
