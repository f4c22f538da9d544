"""Files as people save them give the clean file's model, or a message with place and fix."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.cli.running import as_csv, assert_model_of
from tests.support.data import correlated

ROWS = (correlated(30, 3) * [1, 1, 300]).round(2)
CLEAN = as_csv(ROWS)
HEADER, *LINES = CLEAN.splitlines()
FRAME = pd.DataFrame(ROWS, columns=list("abc"))
TOTAL = ",".join(f"{value:.2f}" for value in ROWS.sum(axis=0))


def each_line(header, change):
    return "\n".join([header, *(change(i, line) for i, line in enumerate(LINES))]) + "\n"


LABELLED = each_line(f"site,{HEADER}", lambda i, line: f"plot {i},{line}")


def with_cell(line, column, text):
    lines = CLEAN.splitlines()
    cells = lines[line - 1].split(",")
    cells[column - 1] = text
    lines[line - 1] = ",".join(cells)
    return "\n".join(lines) + "\n"


SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned with spaces": FRAME.to_string(index=False),
    "spaces after commas": CLEAN.replace(",", ", "),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": FRAME.map("{:,.2f}".format).to_csv(index=False),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "title": "Plant 7, March 2024\n\n" + CLEAN,
    "padded title": "Readings,,\n,,\n" + CLEAN,
    "comments": "# exported today\n" + CLEAN + "# end\n",
    "units": "\n".join([HEADER, "°C,-,$", *LINES]),
    "empty rows": CLEAN.replace("\n", "\n\n", 5) + ",,\n,,\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "header again": "\n".join([HEADER, *LINES[:9], HEADER, *LINES[9:]]),
    "index of pandas": FRAME.to_csv(),
    "row names of R": each_line(HEADER, lambda i, line: f'"plot {i}",{line}'),
    "dates": each_line(f"day,{HEADER}", lambda i, line: f"2024-03-{i + 1:02},{line}"),
    "Unix times": each_line(f"when,{HEADER}", lambda i, line: f"{1_700_000_000 + 7 * i},{line}"),
    "IDs and classes": each_line(f"id,{HEADER},label", lambda i, line: f"{i * i},{line},{i % 3}"),
    "line breaks in a cell": each_line(f"{HEADER},note", lambda i, line: f'{line},"one\ntwo, 3"'),
    "labels with #": each_line(f"lot,{HEADER}", lambda i, line: f"# {i % 3},{line}"),
    "labels with #, and a comment": each_line(
        f"lot,{HEADER}", lambda i, line: f"{'# 7' if i == 9 else 'bulk'},{line}"
    )
    + "# checked, 3 times, by, 2\n",
    "average as a class": each_line(
        f"grade,{HEADER}", lambda i, line: f"{['good', 'average'][i % 2]},{line}"
    ),
    "a row commented out": f"{CLEAN}# {LINES[0]}\n",
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_the_same_model(fit, text):
    fields = fit(text).json()
    assert_model_of(fields, ROWS)
    assert fields["feature_names"] == ["a", "b", "c"]


@pytest.mark.parametrize(
    "text", [as_csv(ROWS, ""), "".join(f"{json.dumps(row)}\n" for row in ROWS.tolist())]
)
def test_without_names_the_first_row_counts(fit, text):
    assert_model_of(fit(text).json(), ROWS)


WRITERS = {
    "t.parquet": lambda path: FRAME.assign(site="north").to_parquet(path),
    "t.npy": lambda path: np.save(path, ROWS),
    "columns.npy": lambda path: np.save(path, np.asfortranarray(ROWS.astype(">f8"))),
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(CLEAN.encode())),
    "t[1]*.parquet": lambda path: FRAME.to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_binary_formats(fit, name):
    WRITERS[name](Path(name))
    assert_model_of(fit(Path(name)).json(), ROWS)


@pytest.mark.parametrize("name", ["t.parquet", "t.npy", "t.csv.gz"])
def test_a_file_that_is_cut_short_is_refused(fit, name):
    WRITERS[name](path := Path(name))
    path.write_bytes(path.read_bytes()[:-40])
    assert f"streampca: {name}: " in fit(path, code=1).err


# The file, what its message must say, and the options that settle it.
AMBIGUOUS = {
    "Windows text": (
        each_line(f"{HEADER},site", lambda _, line: f"{line},Zürich").encode("cp1252"),
        "line 2 is not UTF-8",
        ["--encoding", "cp1252"],
    ),
    "UTF-16": (CLEAN.encode("utf-16"), "--encoding utf-16", ["--encoding", "utf-16"]),
    "years as names": (as_csv(ROWS, "2021,2022,2023"), "--header or --no-header", ["--header"]),
    "totals": (f"{CLEAN}{TOTAL}\n", "line 32 is the sum", ["--footer", 1]),
    "a total and a mean": (
        f"{LABELLED}Total,{TOTAL}\nMean,1,2,3\n",
        "line 32 is labelled 'Total'; give --footer 2",
        ["--footer", 2],
    ),
    "a mean and a deviation": (
        f"{LABELLED}\nmean,1,2,3\nstd,1,1,1\n",
        "line 33 is labelled 'mean'; give --footer 2",
        ["--footer", 2],
    ),
    "a firm named Total": (
        LABELLED.replace("plot 3,", "Total,"),
        "line 5 is labelled 'Total'; remove such rows",
        ["--footer", 0],
    ),
    "a note below": (f"{CLEAN}Source: the plant\n", "line 32 has 1 cell", ["--footer", 1]),
    "a marker": (
        f"{CLEAN}-9999,1,1\n",
        "line 32, column 1 ('a') has -9999",
        ["--na", "-9999", "--missing", "skip"],
    ),
    "NA": (f"{CLEAN}1,NA,1\n", "line 32, column 2 ('b')", ["--missing", "skip"]),
    "a word": (f"{CLEAN}1,1,off\n", "column 3 ('c') has 'off'", ["--na=off", "--missing=skip"]),
    "a name twice": (
        each_line(f"{HEADER},a", lambda i, line: f"{line},{i % 7}.5"),
        "columns 1 and 4 are both named 'a'",
        ["--exclude", 4],
    ),
}


@pytest.mark.parametrize(("text", "message", "options"), AMBIGUOUS.values(), ids=AMBIGUOUS)
def test_an_ambiguity_is_named_and_an_option_settles_it(fit, text, message, options):
    assert message in fit(text, code=1).err
    assert_model_of(fit(text, *options).json(), ROWS)


def test_a_footer_that_leaves_a_total_in_gets_a_warning(fit):
    text = f"{LABELLED}Total,{TOTAL}\n,,,\n"
    assert "Warning: line 32 is labelled 'Total'" in fit(text, "--footer", 1).err
    assert "Warning" not in fit(text, "--footer", 2).err


def test_columns_without_names_keep_their_order(fit):
    assert "left to right" in fit(as_csv(ROWS, ""), "--columns", "3,1,2", code=1).err
    assert_model_of(fit(as_csv(ROWS, ""), "--columns", "1,3").json(), ROWS[:, [0, 2]])


def test_a_mark_that_could_mean_either_is_not_guessed(fit):
    text = "a;b\n1.234;7\n2.500;9\n3.125;4\n"
    assert "--decimal" in fit(text, code=1).err
    assert fit(text, "--decimal", ",").json()["mean"][0] == pytest.approx(6859 / 3)
    assert fit(text, "--decimal", ".").json()["mean"][0] == pytest.approx(6.859 / 3)


@pytest.mark.parametrize("line", [2, 3, 17, 31])
@pytest.mark.parametrize("word", ["oops", "#DIV/0!", "12 kg", "5%", "1.2.3", "inf", "1e999"])
def test_a_stray_word_gives_its_line_and_column(fit, line, word):
    assert f"line {line}, column 2 ('b') has " in fit(with_cell(line, 2, word), code=1).err


@pytest.mark.parametrize("word", ["5%", "#DIV/0!", "(2.5)"])
def test_a_damaged_first_row_of_one_column_is_not_taken_for_units(fit, word):
    assert "line 2, column 1" in fit(f"a\n{word}\n1.5\n2.5\n4.5\n", code=1).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("a,b,c\n", "found no numbers in its first line"),
        ("\n\n", "it has no rows"),
        (FRAME.to_json(), "one flat row on each line"),
        (FRAME.to_json(orient="records"), "one flat row on each line"),
        (FRAME.to_json(orient="values"), "one flat row on each line"),
        (f"{CLEAN}1,2\n{LINES[0]}\n", "line 32 has 2 cells"),
        (f"{CLEAN}1,2,3,4\n", "line 32 has 4 cells"),
        (f'{CLEAN}1,2,"3\n', "line 32 opens a quote"),
        ('{"a": 1, "b": 2}\n{"a": 2, "b":\n', "line 2 is not a JSON object"),
        ('{"a": 1.5}\n{"a": 2.5}\n{"a": "x"}\n', "line 3, column 1 ('a') has 'x'"),
        (b"PK\x03\x04" + bytes(40), "save the table as CSV"),
    ],
)
def test_a_broken_file_makes_no_model(fit, cli, model_id, text, message):
    assert message in fit(text, code=1).err
    cli("show", model_id, code=3)


def test_an_array_of_objects_is_not_unpickled(fit):
    np.save("t.npy", np.array([[{}, 1]], object))
    assert "plain values" in fit(Path("t.npy"), code=1).err


@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["--columns", "c,a"], "ca"),
        (["--columns", "2-3"], "bc"),
        (["--exclude", "b"], "ac"),
        (["--exclude", "1", "--exclude", "b"], "c"),
    ],
)
def test_choosing_columns(fit, options, names):
    fields = fit(CLEAN, *options).json()
    assert_model_of(fields, FRAME[list(names)].to_numpy())
    assert fields["feature_names"] == list(names)
    assert fields["left_out"] == [name for name in "abc" if name not in names]


def test_a_label_is_named_and_can_be_included(fit):
    text = each_line(f"year,{HEADER}", lambda i, line: f"{2000 + i % 4},{line}")
    assert "Not used as features: year (time)" in fit(text).err
    assert fit(text, "--include", "year").json()["feature_names"] == ["year", "a", "b", "c"]
    assert "no column 'z'" in fit(text, "--columns", "z", code=1).err
