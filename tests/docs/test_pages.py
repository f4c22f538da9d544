"""The README and every page in docs/: examples run and print what is shown, and links lead on."""

import re

import pytest

from streampca._wire.addresses import DEFAULT_ADDRESS
from tests.support.data import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
EXAMPLE = re.compile(
    r"^```python\n(?P<code>.*?)^```\n(?:\s*^```text\n(?P<output>.*?)^```$)?", re.M | re.S
)
FENCED = re.compile(r"^```.*?^```$", re.M | re.S)
LOCAL_LINK = re.compile(r"\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)")


def pages_with(pattern):
    found = [page for page in PAGES if pattern.search(page.read_text())]
    return pytest.mark.parametrize("page", found, ids=lambda page: page.name)


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pages_with(EXAMPLE)
def test_examples_run_and_print_what_is_shown(page, start_server, tmp_path, monkeypatch, capsys):
    address, text, program = start_server().address, page.read_text(), {"__name__": "__main__"}
    monkeypatch.chdir(tmp_path)
    for example in EXAMPLE.finditer(text):
        lines_above = text.count("\n", 0, example.start("code"))
        where = f"{page.name}:{lines_above + 1}"
        # A client left at its default would write to the developer's own server.
        assert not re.search(r"Client\(\s*(\)|\w+=)", example["code"]), f"{where}: give the address"
        code = "\n" * lines_above + example["code"].replace(DEFAULT_ADDRESS, address)
        exec(compile(code, page, "exec"), program)
        printed = capsys.readouterr().out
        if example["output"] is not None:
            assert printed == example["output"], where


@pages_with(LOCAL_LINK)
def test_links_lead_somewhere(page):
    for path, anchor in LOCAL_LINK.findall(prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
