"""Each command's results and exit codes."""

import dataclasses
import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.decomposition import PCA

from streampca import Model
from tests.cli.running import as_csv, assert_model_of
from tests.rpc.raw import info
from tests.support.data import B, correlated


def test_fit_takes_the_stem_and_prints_a_table(cli, model_id):
    Path(f"{model_id}.csv").write_text(as_csv(B, "x,y"))
    lines = cli("fit", f"{model_id}.csv").out.splitlines()
    assert lines[0].startswith(f"Model {model_id}, revision 1: 4 rows")
    assert lines[3].split() == ["pc1", "66.667", "80.00%", "80.00%", "+0.80", "y,", "+0.60", "x"]
    assert "--replace" in cli("fit", f"{model_id}.csv", code=4).err


def test_json_has_the_fields_of_the_sdk(fit, rows):
    fields, expected = fit(as_csv(rows), "-k", 0.95).json(), PCA(0.95).fit(rows)
    assert fields.keys() >= {field.name for field in dataclasses.fields(Model)}
    for name in ("components", "explained_variance", "explained_variance_ratio", "noise_variance"):
        np.testing.assert_allclose(fields[name], getattr(expected, f"{name}_"), rtol=1e-9)


def test_partial_fit_matches_columns_by_name(cli, model_id, rows):
    Path("1.csv").write_text(as_csv(rows[:80]))
    Path("2.csv").write_text(as_csv(rows[80:, ::-1], "c,b,a"))
    cli("partial-fit", model_id, "1.csv", "-k", 2)
    assert cli("partial-fit", model_id, "2.csv", "--json").json()["n_samples"] == 200
    assert_model_of(cli("show", model_id, "--json").json(), rows)
    cli("partial-fit", model_id, "2.csv", "--standardize", code=4)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("s.csv", lambda path: pd.read_csv(path, dtype={"id": str})),
        ("s.tsv", lambda path: pd.read_csv(path, sep="\t", dtype={"id": str})),
        ("s.jsonl", lambda path: pd.read_json(path, lines=True, dtype=False, precise_float=True)),
        ("s.parquet", pd.read_parquet),
    ],
)
def test_labels_are_carried_there_and_back(cli, fitted, rows, name, read):
    labels = {"id": [f"{i:05}" for i in range(200)], "site": ['São, "Paulo"', "x\ty"] * 100}
    pd.DataFrame(rows, columns=list("abc")).assign(**labels).to_csv("new.csv", index=False)
    cli("transform", fitted, "new.csv", "-o", name)
    cli("inverse", fitted, name, "-o", f"back-{name}")
    scores, back, expected = read(name), read(f"back-{name}"), PCA(2).fit(rows)
    assert list(scores) == ["id", "site", "pc1", "pc2", "pca_revision"]
    assert list(back) == ["id", "site", "a", "b", "c"]
    assert scores[list(labels)].to_dict("list") == back[list(labels)].to_dict("list") == labels
    np.testing.assert_allclose(scores[["pc1", "pc2"]], expected.transform(rows), atol=1e-10)
    restored = expected.inverse_transform(expected.transform(rows))
    np.testing.assert_allclose(back[list("abc")], restored, atol=1e-10)


def test_inverse_uses_the_revision_that_made_each_row(fit, cli, model_id, rows):
    fit(as_csv(rows))
    Path("more.csv").write_text(as_csv(correlated(200, 3, seed=1)))
    before = cli("transform", model_id, "table.csv").out
    cli("partial-fit", model_id, "more.csv")
    Path("scores.csv").write_text(before + cli("transform", model_id, "table.csv").out)
    cli("partial-fit", model_id, "more.csv")
    back = cli("inverse", model_id, "scores.csv").frame()
    np.testing.assert_allclose(back, np.vstack([rows, rows]), atol=1e-10)

    pd.read_csv(io.StringIO(before)).drop(columns="pca_revision").to_csv("bare.csv", index=False)
    assert "revision" in cli("inverse", model_id, "bare.csv", code=4).err
    back = cli("inverse", model_id, "bare.csv", "--revision", 1).frame()
    np.testing.assert_allclose(back, rows, atol=1e-10)


def test_inverse_refuses_the_scores_of_another_or_a_deleted_model(cli, fitted):
    cli("transform", fitted, "table.csv", "-o", "scores.csv")
    cli("fit", "table.csv", "--id", f"{fitted}-2", "-k", 2)
    assert "not a revision of" in cli("inverse", f"{fitted}-2", "scores.csv", code=1).err
    cli("delete", fitted)
    cli("fit", "table.csv", "--id", fitted, "-k", 2)
    cli("inverse", fitted, "scores.csv", code=3)


def test_inverse_tells_rows_from_scores_of_the_same_width(fit, cli, model_id, rows):
    fit(as_csv(rows))
    assert "own columns 'a', 'b', 'c'" in cli("inverse", model_id, "table.csv", code=1).err
    fit(as_csv(rows, "pc1,pc2,pc3"))
    cli("transform", model_id, "table.csv", "-o", "scores.csv")
    np.testing.assert_allclose(cli("inverse", model_id, "scores.csv").frame(), rows, atol=1e-10)


def test_export_overwrites_only_a_model_file(cli, fitted, rows):
    np.savez("arrays.npz", rows=rows)
    for path in Path("table.csv"), Path("arrays.npz"):
        before = path.read_bytes()
        assert "not a model file" in cli("export", fitted, path, code=2).err
        assert path.read_bytes() == before
    Path("model.npz").touch()
    cli("export", fitted, "model.npz")
    cli("export", fitted, "model.npz")
    assert_model_of(cli("import", "model.npz", "--id", f"{fitted}-2", "--json").json(), rows)


def test_inverse_of_a_model_with_lags_gives_the_rows(fit, cli, model_id, rows):
    fit(as_csv(rows), "--lags", 1)
    cli("transform", model_id, "table.csv", "-o", "scores.csv")
    back = cli("inverse", model_id, "scores.csv").frame()
    np.testing.assert_allclose(back[1:], rows[1:], atol=1e-10)


def test_a_model_with_lags_goes_on_learning_from_all_its_columns(fit, cli, model_id, rows):
    fit(as_csv(rows), "--lags", 1)
    done = cli("partial-fit", model_id, "table.csv", "--json")
    assert (done.json()["n_samples"], done.err) == (2 * len(rows) - 1, "")
    assert len(cli("score", model_id, "table.csv", "--learn").frame()) == len(rows)


def test_text_never_becomes_a_formula(fit, cli, model_id, rows):
    notes = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "-5", "plain"] * 25
    frame = pd.DataFrame(rows, columns=["=a", "@b", "c"]).assign(**{"+note": notes})
    fit(frame.to_csv(index=False))
    for command, file in ("score", "table.csv"), ("transform", "table.csv"), ("inverse", "s.csv"):
        text = cli(command, model_id, file).out
        cells = pd.read_csv(io.StringIO(text), header=None, dtype=str).stack().dropna()
        words = cells[pd.to_numeric(cells, errors="coerce").isna()]
        assert "'=1+1" in set(words)
        assert not words.str.match(r"\s*[-+=@]").any()
        Path("s.csv").write_text(text)
    assert text.startswith("'+note,'=a,'@b,c\n")
    # The apostrophes are dropped again on reading, and a format without formulas needs none.
    cli("transform", model_id, "s.csv", "-o", "s.parquet")
    assert list(pd.read_parquet("s.parquet")["+note"]) == notes


def test_score_names_the_sensor_and_can_fail_on_an_alarm(cli, fitted, rows):
    new = np.vstack([rows.mean(axis=0), rows[0] + [0, 50, 0]])
    Path("new.csv").write_text(as_csv(new))
    outcome, expected = cli("score", fitted, "new.csv"), PCA(2).fit(rows)
    report = outcome.frame()
    t2 = expected.transform(new) ** 2 @ (1 / expected.explained_variance_)
    np.testing.assert_allclose(report.t2, t2, atol=1e-9)
    assert (list(report.alarm), report.sensor1[1]) == ([False, True], "b")
    assert outcome.err == "1 alarm in 2 rows.\n"
    alarms = cli("score", fitted, "new.csv", "--alarms-only", "--fail-on-alarm", code=8)
    assert len(alarms.frame()) == 1


def test_score_can_learn(cli, fitted):
    cli("score", fitted, "table.csv", "--learn")
    assert 350 < cli("show", fitted, "--json").json()["n_samples"] <= 400


def test_tagging_listing_moving_and_deleting(cli, fitted, rows):
    cli("tag", fitted, "approved")
    cli("partial-fit", fitted, "table.csv")
    assert_model_of(cli("show", fitted, "--tag", "approved", "--json").json(), rows)
    assert "approved=1" in cli("models", fitted).out
    cli("export", fitted, "model.npz")
    copy = cli("import", "model.npz", "--id", f"{fitted}-copy", "--json").json()
    assert_model_of(copy, np.vstack([rows, rows]))
    cli("import", "model.npz", "--id", fitted, code=4)
    cli("import", "table.csv", "--id", f"{fitted}-not", code=1)
    cli("delete", fitted, "--tag", "approved")
    cli("show", fitted, "--tag", "approved", code=3)
    cli("delete", fitted)
    assert [each["id"] for each in cli("models", fitted, "--json").json()] == [f"{fitted}-copy"]


def test_a_report_escapes_names(fit, cli, model_id, rows):
    frame = pd.DataFrame(rows, columns=["<script>", "b", "c"]).assign(site=["x", "y"] * 100)
    fit(frame.to_csv(index=False), "-k", 2)
    cli("report", model_id, "table.csv")
    page = Path(f"{model_id}.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_image(cli):
    gray = np.outer(np.arange(16), np.arange(16)).astype(np.uint8)
    Image.fromarray(gray).save("ramp.png")
    assert cli("image", "ramp.png", "--share", 0.9).out == "90% of the variance: 1 component\n"
    assert Image.open("ramp-pca.png").format == "PNG"
    Path("text.png").write_text("no picture")
    cli("image", "text.png", code=1)
    assert not Path("text-pca.png").exists()


def test_names_cannot_steer_the_terminal(cli, model_id, rows):
    Path("t.csv").write_text(as_csv(rows, "a\x1b[2J,b\x1b[2J,c"))
    outcome = cli("fit", "t.csv", "--id", model_id, "--exclude", 2)
    assert "[2J" in outcome.out
    assert "\x1b" not in outcome.out + outcome.err


def test_output_may_replace_its_input_and_keeps_its_permissions(cli, fitted):
    os.chmod("table.csv", 0o600)
    cli("transform", fitted, "table.csv", "-o", "table.csv")
    assert pd.read_csv("table.csv").shape == (200, 3)
    assert os.stat("table.csv").st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("fit absent.csv", 1, "absent.csv: No such file"),
        ("fit table.csv --id {}-2 -k 9", 1, "9"),
        ("fit table.csv -k many", 2, "many"),
        ("fit table.csv --encoding rot13", 2, "rot13"),
        ("fit", 2, "--id"),
        ("transform {} table.csv -o out.xlsx", 2, ".xlsx"),
        ("transform {} table.csv -o absent/out.csv", 1, "absent/out.csv: No such file"),
        ("transform {} table.csv --exclude b", 1, "needs the columns 'b'"),
        ("transform {}-2 table.csv", 3, "no model"),
        ("inverse {} table.csv", 1, "inverse takes the scores"),
        ("report {} -o report.pdf", 2, ".html"),
        ("show {} --revision 1 --tag t", 2, "not both"),
        ("delete {} --revision 1 --tag t", 2, "not both"),
        ("show {} --revision 99", 3, "99"),
        ("models --server unix:absent --store store", 2, "not both"),
    ],
)
def test_a_mistake_gets_its_code_and_no_output(cli, fitted, arguments, code, message):
    outcome = cli(*arguments.format(fitted).split(), code=code)
    assert message in outcome.err
    assert outcome.out == ""


def test_transform_keeps_its_revision_unless_told_not_to(cli, fitted, stub):
    for flags in (["--no-keep"], []):
        cli("partial-fit", fitted, "table.csv")
        cli("transform", fitted, "table.csv", *flags)
    assert info(stub, fitted).kept_revisions == [3]
    assert "Revisions kept for scores: 3" in cli("show", fitted).out


def test_a_table_with_a_request_id_counts_once(cli, fitted):
    command = "partial-fit", fitted, "table.csv", "--request-id", "monday", "--json"
    first, again = cli(*command), cli(*command)
    assert [each.json()["duplicate"] for each in (first, again)] == [False, True]
    assert again.json()["n_samples"] == 400
    assert "no row was added" in again.err
    cli(*command, "--follow", code=2)
