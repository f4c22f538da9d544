"""Topic filters, and the model IDs that their wildcards fill in."""

import re
from itertools import zip_longest

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


def check_filter(topic_filter: str) -> str:
    *inner, last = topic_filter.split("/")
    literal = [level for level in inner if level != "+"] + [last] * (last not in ("+", "#"))
    if not (topic_filter and topic_filter.isprintable()) or set("".join(literal)) & set("+#"):
        raise ValueError("give a topic, with + for one whole level and # for all the last ones")
    if topic_filter.startswith("$share/"):
        raise ValueError("a shared subscription would split a device's readings between bridges")
    return topic_filter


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
