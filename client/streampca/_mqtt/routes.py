"""A route: which topics feed which models, and how their JSON is read."""

import math
import re
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    create_model,
)

from streampca._core.columns import Columns
from streampca._core.limits import check_name
from streampca._core.options import SPECS, Options

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
# Sensors come in mixed units, and SPE says nothing unless some directions are discarded.
_FOR_NEW_MODELS = {"standardize": True, "n_components": 0.9}
# With less, the total weight never reaches the 20 rows that scoring needs, so nothing alarms.
_SHORTEST_HALF_LIFE = 7
# Whitening does not change an alarm, so a route does not offer it.
_OPTIONS: dict[str, Any] = {
    name: (
        int | float | None if name == "n_components" else Options.__annotations__[name],
        Field(
            default=None,
            description=f"{spec.help}; {_FOR_NEW_MODELS.get(name, spec.default)} for a new model",
        ),
    )
    for name, spec in SPECS.items()
    if name != "whiten"
}
if TYPE_CHECKING:
    from pydantic import BaseModel as _ModelOptions
else:
    _ModelOptions = create_model("_ModelOptions", **_OPTIONS)


def _check_filter(topic_filter: str) -> str:
    *inner, last = topic_filter.split("/")
    literal = [level for level in inner if level != "+"] + [last] * (last not in ("+", "#"))
    if not (topic_filter and topic_filter.isprintable()) or set("".join(literal)) & set("+#"):
        raise ValueError("give a topic, with + for one whole level and # for all the last ones")
    if topic_filter.startswith("$share/"):
        raise ValueError("a shared subscription would split a device's readings between bridges")
    return topic_filter


class Route(_ModelOptions):
    model_config = ConfigDict(extra="forbid")

    topic: Annotated[str, AfterValidator(_check_filter)] | None = Field(
        default=None, description="the topic of the readings, with + and # as wildcards"
    )
    model: str | None = Field(
        default=None,
        description="the model's ID, which may hold {1}, {2}, {topic} and {device}; "
        "by default the topic",
    )
    fields: list[str] = Field(
        default=[],
        description="the sensors, each as FIELD or COLUMN=FIELD; by default the model's columns, "
        "or else the numbers in the first reading",
    )
    timestamp: str | None = Field(
        default=None, description="the field that holds the reading's time"
    )
    sequence: str | None = Field(
        default=None, description="the field that holds the reading's number"
    )
    device: str | None = Field(
        default=None, description="the field that tells apart the devices on one topic"
    )
    max_clock_lead: PositiveFloat = Field(
        default=86_400, description="how many seconds a timestamp may lie in the future"
    )
    learn: Literal["healthy", "all", "none"] = Field(
        default="healthy", description="which readings the model learns"
    )
    tag: str | None = Field(default=None, description="with --learn none, the revision that scores")
    false_alarm_rate: float = Field(
        default=0.01, ge=1e-9, le=0.5, description="the share of healthy readings that may alarm"
    )
    top_sensors: NonNegativeInt = Field(default=3, description="how many sensors an alarm names")

    @property
    def filter(self) -> str:
        assert self.topic is not None
        return self.topic

    @property
    def template(self) -> str:
        return self.model or ("{topic}/{device}" if self.device else "{topic}")

    @property
    def has_one_model(self) -> bool:
        return not _PLACEHOLDER.search(self.template)

    @property
    def columns(self) -> dict[str, str]:
        """Each column's field."""
        return {entry.partition("=")[0]: entry.split("=", 1)[-1] for entry in self.fields}

    def options(self, *, for_new_model: bool) -> dict[str, Any]:
        given = self.model_dump(include=set(_OPTIONS), exclude_none=True)
        return _FOR_NEW_MODELS | given if for_new_model else given

    def model_id(self, topic: str, device: str) -> str:
        found = wildcards(self.filter, topic) or []
        values = {str(number): level for number, level in enumerate(found, 1)}
        values |= {"topic": topic} | ({"device": device} if self.device else {})
        return _PLACEHOLDER.sub(lambda placeholder: values[placeholder[1]], self.template)

    def check(self) -> None:
        """Raise ValueError if the settings do not go together."""
        if self.topic is None:
            raise ValueError("give --topic, or --config with a topic in each of its [[routes]]")
        try:
            check_name("model ID", self.model_id(self.topic, "device"))
        except KeyError as unknown:
            raise ValueError(
                f"model {self.template!r} has {{{unknown.args[0]}}}; it may have {{topic}}, the "
                f"number of a wildcard in {self.topic!r}, and {{device}} if a device field is named"
            ) from None
        if self.fields:
            names = tuple(entry.partition("=")[0] for entry in self.fields)
            Columns(len(names), names).check()
        if self.tag is not None and self.learn != "none":
            raise ValueError("a tag fixes the revision that scores, so it needs learn to be 'none'")
        options = self.options(for_new_model=False)
        if (half_life := options.get("half_life", math.inf)) < _SHORTEST_HALF_LIFE:
            raise ValueError(
                f"half_life is {half_life:g}; it counts readings, and scoring needs at least "
                f"{_SHORTEST_HALF_LIFE}"
            )
        Options(**options)


def wildcards(topic_filter: str, topic: str) -> list[str] | None:
    """What each wildcard stands for, or None if the topic does not match.

    >>> wildcards("plant/+/#", "plant/north/pump/7")
    ['north', 'pump/7']
    """
    levels, found = topic.split("/"), list[str]()
    for index, (wanted, level) in enumerate(zip_longest(topic_filter.split("/"), levels)):
        if wanted == "#":
            return [*found, "/".join(levels[index:])]
        if wanted == "+" and level is not None:
            found.append(level)
        elif wanted != level:
            return None
    return found


def overlap(one: str, other: str) -> bool:
    """Whether some topic matches both filters."""
    for pair in zip_longest(one.split("/"), other.split("/")):
        if "#" in pair:
            return True
        if None in pair or not ("+" in pair or pair[0] == pair[1]):
            return False
    return True
