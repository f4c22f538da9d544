import json
import os
import re
import shutil
import subprocess
from html import escape, unescape

import numpy as np
import pytest
from matplotlib import pyplot

from streampca import plot
from tests.plot.looking import AWKWARD_NAMES
from tests.support.data import correlated

TITLE = "</title><script>alert('é')</script> $body"
BROWSER_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
# Frames the page at several widths, and writes down what the browser made of each.
INSPECTOR = """<body>%s<pre></pre><script>
onload = () => document.querySelector("pre").textContent = JSON.stringify(
  Array.from(document.querySelectorAll("iframe"), ({contentDocument: page}) => ({
    heading: page.querySelector("h1").textContent,
    scripts: page.scripts.length,
    pictures: Array.from(page.images).filter(image => image.naturalWidth > 0).length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  })));
</script>"""


def captions(page):
    return [unescape(each) for each in re.findall(r"<figcaption>([^.,]*)", page)]


@pytest.fixture(scope="module")
def page(pca, fit):
    rows = correlated(700, 7)
    model, scores = fit(rows, feature_names=AWKWARD_NAMES, n_components=2)
    rows[600:, 3] += 50
    reports = (pca.score(model.id, part, top_sensors=3) for part in np.split(rows, 2))
    labels = iter(AWKWARD_NAMES * 100)
    return plot.report_html(model, scores=scores, labels=labels, reports=reports, title=TITLE)


def test_the_page_has_every_picture(page):
    assert captions(page) == [
        *("Scree plot", "Scores", "Biplot", "Loadings of pc1", "Loadings of pc2"),
        *("Control chart", "Contributions", "T²", "SPE"),
    ]
    blamed = re.findall(r"<td[^>]*>([^<]*)", page.partition("named first")[2])
    assert unescape(blamed[0]) == "<script>alert(1)</script>"
    assert int(blamed[1]) >= 100


def test_the_page_is_inert_and_self_contained(page):
    assert "<script" not in page
    assert page.isascii()
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:"}
    assert not re.search(r"url\(|@import", page)


def test_only_what_there_is_to_show_is_drawn(pca, fit):
    rows = correlated(40, 3)
    model, _ = fit(rows, n_components=1)
    assert captions(plot.report_html(model)) == ["Scree plot", "Loadings of pc1"]
    page = plot.report_html(model, reports=pca.score(model.id, rows))
    assert captions(page)[2:] == ["Control chart", "T²", "SPE"]
    model, scores = fit(np.ones((5, 2)))
    assert captions(plot.report_html(model, scores=scores)) == ["Scree plot"]
    assert not pyplot.get_fignums()


def test_the_page_in_a_browser(page, tmp_path):
    if not (browser := shutil.which("chromium")):
        missing = pytest.fail if os.environ.get("STREAMPCA_TEST_NO_SKIPS") else pytest.skip
        missing("chromium is not on PATH")
    frames = [f'<iframe width={width} srcdoc="{escape(page)}"></iframe>' for width in (340, 1400)]
    (path := tmp_path / "frames.html").write_text(INSPECTOR % "".join(frames))
    command = [browser, *BROWSER_FLAGS, f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
    dom = subprocess.check_output([*command, path.as_uri()], text=True, timeout=60)
    seen = json.loads(unescape(re.search("<pre>(.*)</pre>", dom)[1]))
    assert seen == [{"heading": TITLE, "scripts": 0, "pictures": 9, "overflow": 0}] * 2
