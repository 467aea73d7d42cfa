"""Put measures into the lab's Gnocchi, laid out as Ceilometer does."""

from tests.support.lab import wait_for
from tests.support.loads import STEP, stamps


def load_gnocchi(lab, loads):
    """Give each guest of `loads` (see loads.py) its steady load, in place of any earlier one."""
    times, measures = stamps(), {}
    for guest, load in loads.items():
        meters = measures[guest] = {}
        if load.cpu_percent is not None:
            meters["cpu"] = [(at, load.cpu_seconds(at - times[0]) * 1e9) for at in times]
        if load.ram_mb is not None:
            meters["memory.resident"] = [(at, load.ram_mb) for at in times]
    post_measures(lab, measures)


def post_measures(lab, measures, granularities=(STEP,)):
    """`{guest: {meter: [(time, value)]}}`. Returns once they can be read."""
    api, policy = lab.gnocchi, "every-" + "-".join(map(str, granularities))
    definition = [{"granularity": each, "points": 1000} for each in granularities]
    methods = ["mean", "rate:mean"]
    _ensure(api, "archive_policy", name=policy, aggregation_methods=methods, definition=definition)
    _ensure(api, "resource_type", name="instance")
    for guest, meters in measures.items():
        api.delete(f"/v1/resource/generic/{guest}", raise_exc=False)
        metrics = {meter: {"archive_policy_name": policy} for meter in meters}
        api.post("/v1/resource/instance", json={"id": guest, "metrics": metrics})
    batch = {
        guest: {
            meter: [{"timestamp": at, "value": value} for at, value in points]
            for meter, points in meters.items()
        }
        for guest, meters in measures.items()
        if meters
    }
    api.post("/v1/batch/resources/metrics/measures", json=batch)

    def processed():
        return not api.get("/v1/status?details=false").json()["storage"]["summary"]["measures"]

    wait_for(processed, "Gnocchi to process the measures")


def _ensure(api, kind, **fields):
    reply = api.post(f"/v1/{kind}", json=fields, raise_exc=False)
    assert reply.ok or reply.status_code == 409, reply.text
