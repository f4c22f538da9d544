"""The reference tables name everything that the code has."""

import ast
import re
from dataclasses import fields

from prometheus_client import Counter, Gauge, Histogram

import streampca
from streampca.v1 import pca_pb2 as pb
from streampca_server import metrics
from streampca_server.settings import Settings
from tests.support.data import ROOT

KINDS = Counter, Gauge, Histogram


def named_in(page):
    return set(re.findall(r"`([\w-]+)", (ROOT / "docs" / page).read_text()))


def reasons_raised():
    for path in (*ROOT.glob("client/**/*.py"), *ROOT.glob("server/**/*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            match node:
                case ast.Call(func, [_, ast.Constant(str(reason))]):
                    if ast.unparse(func).endswith("Error"):
                        yield reason


def test_the_error_tables_hold_exactly_the_reasons_raised():
    listed = re.findall(r"\| `([A-Z_]+)` \|", (ROOT / "docs/grpc.md").read_text())
    # The store's format is checked before the server listens, so no caller meets that reason.
    assert set(listed) == set(reasons_raised()) - {"STORE_FORMAT"}


def test_every_rpc_is_listed():
    assert set(pb.DESCRIPTOR.services_by_name["PcaService"].methods_by_name) <= named_in("grpc.md")


def test_every_client_method_is_listed():
    methods = {name for name in vars(streampca.Client) if not name.startswith("_")}
    assert methods - {"address", "close"} <= named_in("sdk.md")


def test_the_table_of_settings_holds_exactly_the_settings():
    table = (ROOT / "docs/operations.md").read_text().split("\n## ")[1]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", table, re.M))
    flags = {f"--{name.replace('_', '-')}" for name in Settings.model_fields}
    assert set(re.findall("`(.*?)`", first_cells)) == flags - {"--tokens"} | {"STREAMPCA_TOKENS"}


def test_the_table_of_metrics_holds_exactly_the_metrics():
    families = (each.describe()[0] for each in vars(metrics).values() if isinstance(each, KINDS))
    served = {each.name + "_total" * (each.type == "counter") for each in families}
    assert {name for name in named_in("operations.md") if name.startswith("streampca_")} == served


def test_every_credential_is_listed_with_its_variable():
    names = {field.name for field in fields(streampca.Credentials)}
    assert names | {f"STREAMPCA_{name.upper()}" for name in names} <= named_in("security.md")
