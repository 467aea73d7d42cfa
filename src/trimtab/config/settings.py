"""What trimtab.conf can say. docs/configuration.md describes the file.

A section is a `OptionGroup` record and one field of `Settings`. An option's description is its help
text, and its type tells `values.py` how to read it. A section's `__post_init__` may raise
ValueError with a sentence for the operator.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from trimtab.config.engine_settings import (
    AutomationOptions,
    CoordinationOptions,
    EngineOptions,
    NotificationOptions,
)
from trimtab.config.options import OPEN_SECTION, VERBATIM, OptionGroup, OsloOption, Secret
from trimtab.config.paths import as_paths
from trimtab.config.power_settings import PowerOptions, RedfishOptions
from trimtab.config.prometheus_settings import PrometheusOptions as PrometheusOptions
from trimtab.config.service_settings import ApiOptions, DatabaseOptions, PolicyOptions
from trimtab.model.tenants import TenantTerms
from trimtab.text import did_you_mean

DEFAULT_STRATEGY_FILTERS = ("AllHostsFilter",)
# No one line sets these fields.
NOT_OPTIONS = ("stated_scheduler", "oslo_options", "given_nova_conf", "terms")

FilterName = Annotated[str, Meta(pattern=r"^[A-Za-z_][\w.-]*$", title="a filter's name")]


class CloudOptions(OptionGroup, frozen=True):
    """The options of [cloud]: how trimtab calls OpenStack's APIs."""

    parallel_requests: Annotated[
        int,
        Meta(
            ge=1,
            le=64,
            description="How many requests trimtab sends to the cloud at the same time.",
        ),
    ] = 4


class MetricsOptions(OptionGroup, frozen=True):
    """The options of [metrics]: where the guests' load comes from."""

    source: Annotated[
        str | None, Meta(description="gnocchi, aetos, prometheus, csv, or a plug-in's name.")
    ] = None
    file: Annotated[Path | None, Meta(description="The file that the csv source reads.")] = None
    timeout: Annotated[
        float,
        Meta(
            gt=0, le=3600, description="Seconds to wait for each reply from the source of metrics."
        ),
    ] = 120.0


ACTION_WEIGHTS = {
    "nop": 70,
    "change_nova_service_state": 50,
    "sleep": 40,
    "stop": 35,
    "migrate": 30,
    "change_node_power_state": 9,
    "evacuate": 30,
    "keep_in_place": 60,
}
PARALLELIZATION = {
    "nop": 1,
    "change_nova_service_state": 1,
    "sleep": 1,
    "stop": 2,
    "migrate": 10,
    "change_node_power_state": 2,
    "evacuate": 10,
    "keep_in_place": 1,
}
# So that Watcher's values can be pasted whole.
_OTHER_ACTIONS = (
    "volume_migrate",
    "shelve",
    "delete",
    "resize",
    "turn_host_to_acpi_s3_state",
)
Seconds = Annotated[float, Meta(ge=0, le=10**8)]


class ApplierOptions(OptionGroup, frozen=True):
    """The options of [applier]: the order, concurrency and timeouts of actions."""

    action_weights: Annotated[
        dict[str, int],
        Meta(
            description="A weight for each kind of action. Actions with a greater weight run first."
        ),
    ] = {}
    parallelization: Annotated[
        dict[str, Annotated[int, Meta(ge=1)]],
        Meta(description="How many actions of each kind may run at once in the cloud."),
    ] = {}
    max_plan_age: Annotated[
        Seconds,
        Meta(
            description="A plan that is older than this many seconds is refused, unless you give "
            "--allow-old."
        ),
    ] = 3600
    max_failures: Annotated[
        int, Meta(ge=1, description="After this many failures in a row, no more actions start.")
    ] = 3
    max_wait: Annotated[
        float,
        Meta(
            ge=1,
            le=10**8,
            description="Seconds to wait for a cloud that is busy or does not answer.",
        ),
    ] = 900
    deadline: Annotated[
        Seconds,
        Meta(description="Seconds that a migration may run, before deadline_per_gib is added."),
    ] = 1800
    deadline_per_gib: Annotated[
        Seconds,
        Meta(
            description="Seconds added to the deadline for each GiB of RAM and local disk to copy."
        ),
    ] = 60
    on_deadline: Annotated[
        Literal["abort", "force_complete"],
        Meta(
            description="What to do with a live migration that is past its deadline or has "
            "stalled: abort or force_complete."
        ),
    ] = "abort"
    stall_timeout: Annotated[
        float,
        Meta(
            ge=1,
            le=10**8,
            description="A live migration has stalled if it makes no progress for this many "
            "seconds, and for stall_passes passes.",
        ),
    ] = 300
    stall_passes: Annotated[
        int,
        Meta(
            ge=1,
            description="How many passes over the guest's memory must make no progress before a "
            "live migration has stalled.",
        ),
    ] = 20
    reset_state_after_abort: Annotated[
        bool,
        Meta(
            description="Whether to reset a guest's state if it is in ERROR after trimtab has "
            "aborted its migration."
        ),
    ] = False
    scheduler_lag: Annotated[
        Seconds, Meta(description="Seconds until Nova's scheduler knows that a guest has moved.")
    ] = 130
    fence_silence: Annotated[
        Seconds,
        Meta(
            description="Evacuate a host only if Nova has had no heartbeat from it for this many "
            "seconds."
        ),
    ] = 30
    poll_interval: Annotated[
        float, Meta(ge=0.1, le=60, description="Seconds between polls of the migrations.")
    ] = 2
    journal_dir: Annotated[
        Path | None,
        Meta(description="The folder for journals, which record how far each plan has run."),
    ] = None

    def __post_init__(self) -> None:
        for option in ("action_weights", "parallelization"):
            for kind in getattr(self, option):
                if kind not in (*ACTION_WEIGHTS, *_OTHER_ACTIONS):
                    hint = did_you_mean(kind, ACTION_WEIGHTS)
                    raise ValueError(f"{option}: unknown action {kind!r}.{hint}")

    def weight(self, kind: str) -> int:
        return self.action_weights.get(kind, ACTION_WEIGHTS[kind])

    def most_at_once(self, kind: str) -> int:
        return self.parallelization.get(kind, PARALLELIZATION[kind])


class SpreadOptions(OptionGroup, frozen=True):
    """The options of [spread]: the failure domains over which guests are kept apart."""

    domain: Annotated[
        str | None,
        Meta(
            description="Spread each anti-affinity group over zones or other groups of hosts. "
            "Give zone, or a key of aggregate metadata such as rack."
        ),
    ] = None
    projects: Annotated[
        tuple[str, ...],
        Meta(description="The ids of projects whose guests are also spread in that way."),
    ] = ()

    def __post_init__(self) -> None:
        if self.projects and not self.domain:
            raise ValueError("projects needs a domain, such as `domain = rack`")


class Settings(OptionGroup, frozen=True):
    """All that trimtab.conf says. A field that is not a section is an option of [DEFAULT]."""

    filters: Annotated[
        dict[str, tuple[FilterName, ...]],
        Meta(
            description="For each strategy, filters to apply in addition to those that Nova has "
            "enabled."
        ),
    ] = {}
    ignored_filters: Annotated[
        tuple[FilterName, ...],
        Meta(
            description="Filters that Nova has enabled, but that trimtab should not check. Nova "
            "may then refuse a move."
        ),
    ] = ()
    nova_conf: Annotated[Path | None, Meta(description="The scheduler's nova.conf.")] = None
    compute_conf: Annotated[
        tuple[Path, ...],
        Meta(description="The compute hosts' nova.conf files. {host} stands for a host's name."),
    ] = ()
    watcher_conf: Annotated[
        Path | None,
        Meta(
            description="A watcher.conf from which to take the options that this file does not set."
        ),
    ] = None
    host: Annotated[
        str | None,
        Meta(
            description="The name that the API shows for this instance of the service. By "
            "default, the machine's name."
        ),
    ] = None
    debug: Annotated[bool, Meta(description="Whether the service logs details.")] = False

    api: ApiOptions = ApiOptions()
    database: DatabaseOptions = DatabaseOptions()
    oslo_policy: PolicyOptions = PolicyOptions()
    engine: EngineOptions = EngineOptions()
    automation: AutomationOptions = AutomationOptions()
    coordination: CoordinationOptions = CoordinationOptions()
    notifications: NotificationOptions = NotificationOptions()
    applier: ApplierOptions = ApplierOptions()
    spread: SpreadOptions = SpreadOptions()
    cloud: CloudOptions = CloudOptions()
    metrics: MetricsOptions = MetricsOptions()
    prometheus: PrometheusOptions = PrometheusOptions()
    power: PowerOptions = PowerOptions()
    redfish: RedfishOptions = RedfishOptions()
    redfish_addresses: Annotated[dict[str, Annotated[Secret, VERBATIM]], OPEN_SECTION] = {}
    redfish_passwords: Annotated[dict[str, Annotated[Secret, VERBATIM]], OPEN_SECTION] = {}
    redfish_serials: Annotated[dict[str, str], OPEN_SECTION] = {}
    metrics_plugin: Annotated[dict[str, Annotated[Secret, VERBATIM]], OPEN_SECTION] = {}
    metric_queries: Annotated[dict[str, Annotated[str, VERBATIM]], OPEN_SECTION] = {}
    metric_capacities: Annotated[dict[str, Annotated[str, VERBATIM]], OPEN_SECTION] = {}
    keystone_authtoken: Annotated[dict[str, Annotated[Secret, VERBATIM]], OPEN_SECTION] = {}
    service_credentials: Annotated[dict[str, Annotated[Secret, VERBATIM]], OPEN_SECTION] = {}
    cells: Annotated[dict[str, tuple[str, ...]], OPEN_SECTION] = {}
    storage_domains: Annotated[dict[str, tuple[str, ...]], OPEN_SECTION] = {}

    # The fields of `SchedulerSettings` that the file states under Nova's names.
    stated_scheduler: dict[str, Any] = {}
    # Those that the service hands to oslo.log and oslo.middleware.
    oslo_options: tuple[OsloOption, ...] = ()
    # One for each [terms:NAME] section.
    terms: tuple[TenantTerms, ...] = ()
    # What --nova-conf names. It stands in for the option `nova_conf`.
    given_nova_conf: tuple[Path, ...] = ()

    @property
    def nova_paths(self) -> tuple[Path, ...]:
        return self.given_nova_conf or as_paths(self.nova_conf)

    def filters_for(self, strategy: str) -> tuple[str, ...]:
        return self.filters.get(strategy) or DEFAULT_STRATEGY_FILTERS
