"""A filter for nova-scheduler: `--hint brand=Huawei` must match the host's aggregates.

Copy this file to where nova-scheduler's Python finds it, and put in nova.conf:

    [filter_scheduler]
    available_filters = nova.scheduler.filters.all_filters
    available_filters = aggregate_hint_filter.AggregateHintFilter
    enabled_filters = ...,AggregateHintFilter
    aggregate_hint_keys = brand,rack
"""

from typing import Any

from nova.conf import CONF, cfg
from nova.scheduler import filters
from nova.scheduler.filters import utils

CONF.register_opt(
    cfg.ListOpt(
        "aggregate_hint_keys",
        default=["brand"],
        help="The scheduler hints that must match the metadata of one of a host's aggregates.",
    ),
    group="filter_scheduler",
)


class AggregateHintFilter(filters.BaseHostFilter):  # type: ignore[misc]
    """For each of `aggregate_hint_keys` that is hinted, the metadata must have a hinted value."""

    run_filter_once_per_request = True  # Placing one guest changes no aggregate.

    def host_passes(self, host_state: Any, spec_obj: Any) -> bool:
        metadata = utils.aggregate_metadata_get_by_host(host_state)
        for key in CONF.filter_scheduler.aggregate_hint_keys:
            hint = spec_obj.get_scheduler_hint(key) or []
            wanted = ({hint} if isinstance(hint, str) else set(hint)) - {""}
            if wanted and wanted.isdisjoint(metadata.get(key, ())):
                return False
        return True
