"""Hints and metadata that no sane tenant sends, as JSON text."""

import json

PLACE = "the absurdity"
ABSURD = {
    "lone surrogate": r'{"k": "a\ud800"}',
    "lone surrogate in a key": r'{"\udfff": "a"}',
    "nan": '{"k": NaN}',
    "infinities": '{"k": [-Infinity, 1e999]}',
    "endless number": '{"k": ' + "9" * 5000 + "}",
    "number": '{"k": 5}',
    "object": '{"query": {"a": ["b"]}}',
    "no object": '["k"]',
    "deep": '{"k": ' + "[" * 600 + "]" * 600 + "}",
    "deeper": '{"k": ' + '{"a":[' * 5000 + "]}" * 5000 + "}",
    "long": '{"k": "' + "x" * 1_000_001 + '"}',
    "many keys": json.dumps(dict.fromkeys(map(str, range(10_001)), "")),
    "long list": json.dumps({"different_host": list(map(str, range(1001)))}),
}


def with_absurdity(tree, kind):
    return json.dumps(tree).replace(json.dumps(PLACE), ABSURD[kind]).encode()
