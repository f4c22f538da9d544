"""Pipes, terminals and signals, with the real command."""

import json
import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pytest

from tests.cli.running import as_csv, assert_model_of, environment, finish


def send(process, text):
    process.stdin.write(text)
    process.stdin.flush()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("header", ["a,b,c\n", ""])
def test_score_answers_tail_as_rows_come(spawn, fitted, rows, tmp_path, header):
    healthy, faulty = as_csv(rows[:1], ""), as_csv(rows[:1] + 50, "")
    (tmp_path / "live.csv").write_text(header + healthy)
    tail = spawn("-f", "live.csv", command=["tail"])
    score = spawn("score", fitted, stdin=tail.stdout)
    assert score.stdout.readline().startswith("alarm,")
    assert score.stdout.readline().startswith("false,")
    with (tmp_path / "live.csv").open("a", buffering=1) as file:
        for line, alarm in (faulty, "true,"), (healthy, "false,"):
            file.write(line)
            assert score.stdout.readline().startswith(alarm)
    score.send_signal(signal.SIGINT)
    code, _, err = finish(score)
    assert code == 130
    assert "Traceback" not in err


def test_ctrl_c_ends_an_idle_wait_even_if_it_reaches_another_thread(spawn, fitted):
    program = (
        "import signal, threading; from streampca._cli.__main__ import main;"
        "threading.Thread(target=threading.Event().wait, daemon=True).start();"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT]); main()"
    )
    process = spawn("transform", fitted, "--json", command=[sys.executable, "-c", program])
    send(process, "a,b,c\n10,2,3\n")
    assert process.stdout.readline()
    time.sleep(0.3)
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == 130


def test_half_a_line_waits_for_its_end(spawn, fitted):
    process = spawn("transform", fitted, "--json")
    send(process, "a,b,c\n10,2,3\n1")
    first = process.stdout.readline()
    send(process, "0,2,3\n")
    assert process.stdout.readline() == first


def test_following_keeps_the_rows_so_far(spawn, cli, fitted, rows):
    process = spawn("partial-fit", fitted, "--follow")
    send(process, as_csv(rows[:5]))
    wait_for(lambda: cli("show", fitted, "--json").json()["n_samples"] == 205)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130


def test_binary_data_through_pipes(spawn, fitted, rows, tmp_path):
    np.save(tmp_path / "rows.npy", rows)
    cat = spawn("rows.npy", command=["cat"])
    fit = spawn("fit", "--id", f"{fitted}-2", "--json", stdin=cat.stdout)
    assert_model_of(json.loads(finish(fit)[1]), rows)
    export = spawn("export", fitted, "-")
    copy = spawn("import", "-", "--id", f"{fitted}-3", "--json", stdin=export.stdout)
    assert_model_of(json.loads(finish(copy)[1]), rows)


@pytest.mark.parametrize("stderr", [subprocess.PIPE, subprocess.STDOUT])
def test_a_closed_pipe_ends_it_quietly(spawn, fitted, stderr):
    reader, writer = os.pipe()
    os.close(reader)
    process = spawn("fit", "table.csv", "--id", fitted, "--replace", stdout=writer, stderr=stderr)
    os.close(writer)
    code, _, err = finish(process)
    assert (code, err or "") == (141, "")


def test_a_full_disk_is_an_error(spawn, fitted, missing):
    if not os.path.exists("/dev/full"):
        missing("there is no /dev/full")
    with open("/dev/full", "w") as full:
        code, _, err = finish(spawn("transform", fitted, "table.csv", stdout=full))
    assert (code, len(err.splitlines())) == (1, 1)
    assert "No space left" in err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_half_written_file(spawn, fitted, rows, tmp_path, number):
    process = spawn("transform", fitted, "-o", "out.csv")
    send(process, as_csv(rows))
    while not any(draft.stat().st_size for draft in tmp_path.glob(".streampca-*")):
        send(process, as_csv(rows, "") * 100)
    process.send_signal(number)
    assert process.wait(60) == 128 + number
    assert process.stderr.read() == ""
    assert os.listdir(tmp_path) == ["table.csv"]


def test_a_terminal_gets_a_progress_bar(spawn, address, fitted, rows):
    screen, terminal = pty.openpty()
    env = environment(STREAMPCA_SERVER=address, TERM="xterm")
    arguments = "fit", "table.csv", "--id", fitted, "--replace", "--json"
    process = spawn(*arguments, stderr=terminal, env=env)
    os.close(terminal)
    shown = b""
    with suppress(OSError), open(screen, "rb", 0) as file:
        while part := file.read(4096):
            shown += part
    assert all(part in shown for part in (b"table.csv", b"100%", b"200 rows"))
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l"), "the cursor is back"
    assert_model_of(json.loads(finish(process)[1]), rows)
    assert finish(spawn(*arguments))[2] == ""


def run_after(spawn, preparation, *arguments):
    script = f"import sys; {preparation}; from streampca._cli.__main__ import main; main()"
    return finish(spawn(*arguments, command=[sys.executable, "-c", script]))


@pytest.mark.parametrize(
    ("absent", "command", "extra"),
    [("typer", "show", "cli"), ("polars", "score", "cli"), ("matplotlib", "report", "plot")],
)
def test_a_missing_extra_is_named(spawn, fitted, absent, command, extra):
    code, _, err = run_after(spawn, f"sys.modules[{absent!r}] = None", command, fitted)
    assert (code, len(err.splitlines())) == (7, 1)
    assert f"pip install '.[{extra}]'" in err


def test_help_needs_no_heavy_library(spawn):
    absent = "sys.modules.update(dict.fromkeys(['numpy', 'grpc', 'polars']))"
    code, out, _ = run_after(spawn, absent, "--help")
    assert code == 0
    assert "partial-fit" in out
