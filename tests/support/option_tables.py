"""The manual's tables of options, from the records of the settings."""

import re

from trimtab.config.sections import OPTIONS, TERMS_OPTIONS
from trimtab.config.settings import ACTION_WEIGHTS, PARALLELIZATION
from trimtab.model.scheduler_settings import SchedulerSettings

_MARK = "<!-- `python -m tests.support.reference` generates the rest of this section. -->"


def with_tables(text):
    before, rest = text.split(_MARK)
    return "\n\n".join([before + _MARK, *_parts()]) + "\n" + rest[rest.index("\n## ") :]


def with_multipliers(text):
    """The last column of each row that names weighers' multipliers becomes their one default."""

    def row(found):
        names = re.findall(r"`(\w+)`", found[2])
        (default,) = {getattr(SchedulerSettings(), name) for name in names}
        return f"{found[1]} {default:,.10g} |"

    return re.sub(r"(?m)^(\| (`\w+_multiplier`[^|]*)\|[^|]*\|).*", row, text)


def _parts():
    for section, options in (OPTIONS | {"terms:NAME": TERMS_OPTIONS}).items():
        yield f"### `[{section}]`"
        rows = [_row(name, field) for name, field in options.items()]
        yield "\n".join(["| Option | Default | Meaning |", "| --- | --- | --- |", *rows])
        if section == "applier":
            yield "`action_weights` and `parallelization` have a default for each type of action:"
            head = ["| Action | Weight | Actions at once |", "| --- | --- | --- |"]
            rows = [f"| `{a}` | {w} | {PARALLELIZATION[a]} |" for a, w in ACTION_WEIGHTS.items()]
            yield "\n".join(head + rows)


def _row(name, field):
    value = field.default
    unset = field.default_factory in (dict, list) or value in (None, ())
    text = ", ".join(value) if isinstance(value, tuple) else str(value)
    default = "" if unset else f"`{text.lower() if isinstance(value, bool) else text}` "
    return f"| `{name}` | {default}| {field.type.extra_json_schema['description']} |"
