import os

import pytest

from tests.support.guarded import Guarded


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.startswith("STREAMPCA_")]:
        if not name.startswith("STREAMPCA_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    with Guarded(tmp_path_factory.mktemp("guarded")) as running:
        yield running
