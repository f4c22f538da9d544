"""An option is declared once, and whatever repeats its name is checked against that."""

from dataclasses import replace

import pytest

from streampca import Options
from streampca._core.options import DEFAULTS, SPECS, OptionArguments
from streampca._wire.options import decode_options, encode_options

CHANGED = Options(
    n_components=2, whiten=True, standardize=True, half_life=9.0, lags=1, missing="skip"
)


def test_the_keyword_arguments_have_the_names_and_types_of_the_options():
    assert OptionArguments.__annotations__ == Options.__annotations__


@pytest.mark.parametrize("options", [Options(), DEFAULTS, CHANGED])
def test_every_option_crosses_the_wire(options):
    assert decode_options(encode_options(options)) == options


def test_only_options_that_act_on_rows_change_what_is_learned():
    assert CHANGED.given().keys() == SPECS.keys()
    differing = {
        name
        for name, value in CHANGED.given().items()
        if not DEFAULTS.learns_like(replace(DEFAULTS, **{name: value}))
    }
    assert differing == {"half_life", "lags", "missing"}
