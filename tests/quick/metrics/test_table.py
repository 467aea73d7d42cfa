"""The table of metrics agrees with the records that hold their figures."""

from trimtab.load.measures import MEASURED, METRICS
from trimtab.model.snapshot import LowestLoad, Usage


def test_each_measured_metric_has_its_fields_and_no_field_lacks_a_metric():
    kinds = MEASURED.values()
    fields = {kind.field + suffix for kind in kinds for suffix in ("", "_peak", "_deviation")}
    assert fields | {"cpu_steal_percent", "custom"} == set(Usage.__struct_fields__)
    assert {"seconds", *(kind.lowest_field for kind in kinds)} == set(LowestLoad.__struct_fields__)
    assert len({kind.reading for kind in kinds}) == len(kinds)
    assert {other for kind in METRICS.values() for other in kind.others} <= set(METRICS)
