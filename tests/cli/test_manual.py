"""The shell blocks of docs/cli.md run and print what is shown, and its tables are complete."""

import re
from pathlib import Path

import typer
from sklearn.datasets import load_iris

from streampca._cli.app import app
from streampca._cli.errors import Exit
from tests.cli.running import COMMAND, environment, finish
from tests.support.data import ROOT

PAGE = (ROOT / "docs/cli.md").read_text()
EXAMPLE = re.compile(r"^```sh\n(.*?)^```\n(?:\s*^```text\n(.*?)^```$)?", re.M | re.S)


def test_the_examples(spawn, start_server, tmp_path):
    iris = load_iris(as_frame=True)
    frame = iris.data.rename(columns=lambda name: name.removesuffix(" (cm)").replace(" ", "_"))
    frame.assign(species=iris.target_names[iris.target]).to_csv(tmp_path / "iris.csv", index=False)
    env = environment(STREAMPCA_SERVER=start_server().address)
    env["PATH"] = f"{Path(COMMAND[0]).parent}:{env['PATH']}"
    examples = EXAMPLE.findall(PAGE)
    assert examples
    for script, shown in examples:
        code, out, err = finish(spawn("-ec", script, command=["bash", "-o", "pipefail"], env=env))
        assert code == 0, err
        assert not shown or err + out == shown


def test_every_command_option_and_exit_code_is_listed():
    commands = typer.main.get_command(app).commands
    flags = [each.opts for command in commands.values() for each in command.params]
    named = set(re.findall(r"[`\s](--?[\w-]+)", PAGE))
    assert [each for each in flags if each[0].startswith("-") and not named & set(each)] == []
    assert [name for name in commands if f"| `{name}" not in PAGE] == []
    assert [code for code in Exit if f"| {code.value} |" not in PAGE] == []
