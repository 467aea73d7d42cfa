"""Three hosts and one instance, for the referee's own tests."""

import referee

GROUP_FILTERS = ["ServerGroupAffinityFilter", "ServerGroupAntiAffinityFilter"]
SCOPE = "aggregate_instance_extra_specs:"


def host(name, **fields):
    return {"name": name, "vcpus": 8, "memory_mb": 8192, "disk_gb": 100, **fields}


def vm(id_, on, **fields):
    return {"id": id_, "host": on, "flavor": "plain", **fields}


def cloud(
    filters=(),
    conf=None,
    src=None,
    good=None,
    bad=None,
    on_good=(),
    on_bad=(),
    specs=None,
    flavor=None,
    image=None,
    me=None,
    others=(),
    group=None,
):
    """Instance `vm` on `src`, and two more hosts. on_good and on_bad list aggregate metadata."""
    size = {"vcpus": 2, "ram_mb": 2048, "disk_gb": 10}
    return {
        "version": 1,
        "scheduler": {"enabled_filters": list(filters), **(conf or {})},
        "hosts": [host("src", **src or {}), host("good", **good or {}), host("bad", **bad or {})],
        "aggregates": [
            {"name": f"{name}{n}", "hosts": [name], "metadata": metadata}
            for name, listed in (("good", on_good), ("bad", on_bad))
            for n, metadata in enumerate(listed)
        ],
        "flavors": [
            {"name": "plain", **size},
            {"name": "mine", **size, "extra_specs": specs, **(flavor or {})},
        ],
        "images": [{"id": "img", "properties": image}],
        "server_groups": [{"id": "g", **group}] if group else [],
        "instances": [
            vm("vm", "src", flavor="mine", image="img", project_id="p", **me or {}),
            *others,
        ],
    }


def plan(*moves):
    keys = ("instance", "source", "destination", "step", "migration_type")
    return {"version": 1, "moves": [dict(zip(keys, move, strict=False)) for move in moves]}


def rejections(snapshot, *moves):
    return {r["index"]: r["reasons"] for r in referee.check(snapshot, plan(*moves))["rejections"]}


def caps(**capabilities):
    return {"capabilities": capabilities}


def hints(**named):
    return {"scheduler_hints": named}
