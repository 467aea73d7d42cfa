"""Random files of metrics, in the forms that people have."""

from datetime import UTC, datetime, timedelta

from trimtab.errors import InputError
from trimtab.metrics.readings import Guest, Request

GUESTS = [
    Guest(f"056dba3d-0000-4000-8000-00000000000{n}", name, 2, 4096)
    for n, name in enumerate(["web é", "db", 'a "b", c', "twin", "twin"])
]
_START = datetime(2026, 1, 12, 23, 40, tzinfo=UTC)
NOW = _START.timestamp() + 1800
_STAMPS = ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p", "%d.%m.%Y %H:%M"]


def random_file(chance):
    delimiter, stamp, mark = chance.choice(",;\t"), chance.choice(_STAMPS), chance.choice("..,")
    names = [guest.name for guest in GUESTS] + [GUESTS[0].id, "gone"]
    times = [f"{_START + timedelta(seconds=307 * n):{stamp}}" for n in range(7)]

    def value(metric):
        figure = f"{chance.uniform(0, 99):.{chance.randrange(5)}f}".replace(".", mark)
        unit = chance.choice(["", "", "%" if metric == "cpu" else " GiB"])
        return chance.choice([figure + unit] * 6 + ["", "N/A"])

    series = [(name, metric) for name in names[:3] for metric in ("cpu", "ram")]
    long = [[at, name, value("cpu"), value("ram")] for at in times for name in names]
    header, body = chance.choice(
        [
            (["timestamp", "instance", "cpu_percent", "ram_mb"], long),
            (
                ["date", "time", "vm", "cpu", "ram"],
                [[*r[0].partition(" ")[::2], *r[1:]] for r in long],
            ),
            (
                ["Time", *map(" ".join, series)],
                [[at, *(value(metric) for _, metric in series)] for at in times],
            ),
            (
                ["Series", "Time", "Value"],
                [[" ".join(each), at, value(each[1])] for each in series for at in times],
            ),
        ]
    )
    if chance.random() < 0.5:
        chance.shuffle(body)
    for extra in ([], ["", "", ""], ["# a note"], header):
        if chance.random() < 0.2:
            body.insert(chance.randrange(len(body)), extra)
    needs_quotes = chance.choice([lambda _: True, lambda cell: {delimiter, '"'} & set(cell)])
    gap, end = delimiter + chance.choice(["", "", " "]), chance.choice(["\n", "\r\n"])
    return "".join(
        gap.join('"' + c.replace('"', '""') + '"' if needs_quotes(c) else c for c in row) + end
        for row in [header, *body]
    )


def damaged(text, chance):
    characters = list(text)
    for _ in range(chance.choice([0, 1, 1, 3])):
        at = chance.randrange(len(characters))
        characters[at] = chance.choice("\n\r\0 ,;\t\"'-+/:.%e09²#") + chance.choice(["", text[at]])
    return "".join(characters)


def outcome(source, span):
    """All that a caller sees: the message, or the samples with their end and the warnings."""
    try:
        readings = source.read(Request(GUESTS, NOW, span, 300))
    except InputError as error:
        return str(error)
    samples = {
        metric: sorted(map(repr, zip(*(column.tolist() for column in found), strict=True)))
        for metric, found in readings.samples.items()
    }
    return samples, readings.end, readings.warnings
