"""The tables of options in docs/configuration.md, from the records of the settings."""

from trimtab.config.sections import OPTIONS
from trimtab.config.settings import ACTION_WEIGHTS, PARALLELIZATION

_MARK = "<!-- `python -m tests.support.reference` generates the rest of this section. -->"


def with_tables(text):
    before, rest = text.split(_MARK)
    return "\n\n".join([before + _MARK, *_parts()]) + "\n" + rest[rest.index("\n## ") :]


def _parts():
    for section, options in OPTIONS.items():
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
