"""The names of the metrics that operators define, such as `custom_network`."""

import re

PREFIX = "custom_"
FIGURES = ("", "_peak", "_deviation")  # What ends each of a metric's keys in `Usage.custom`.
NAME_RULE = (
    "a custom metric's name is like custom_network: lower-case letters, digits and underscores, "
    "and not _peak or _deviation at the end"
)
_NAME = re.compile(r"custom_[a-z0-9][a-z0-9_]{0,39}")


def is_custom(name: object) -> bool:
    return isinstance(name, str) and bool(_NAME.fullmatch(name)) and not name.endswith(FIGURES[1:])


def metric_of(key: str) -> str:
    """The metric that a key of `Usage.custom`, or a field of `Usage`, is a figure of."""
    return key.removesuffix("_peak").removesuffix("_deviation")
