"""The sections of trimtab.conf that the service's engine reads. See docs/automation.md."""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import force_setattr

from trimtab.config.options import VERBATIM, OptionGroup, Secret
from trimtab.config.windows import Window, with_shared_hours, zone_named

Span = Annotated[int, Meta(ge=1, le=10**9)]


class EngineOptions(OptionGroup, frozen=True):
    """The options of [engine]: how often the cloud is read, and how long records are kept."""

    parallel_audits: Annotated[
        int, Meta(ge=1, le=64, description="How many audits one instance runs at once.")
    ] = 2
    poll_interval: Annotated[
        Span,
        Meta(
            description="Seconds between updates of the service's view of the cloud, if it gets "
            "no notifications from Nova."
        ),
    ] = 300
    full_read_interval: Annotated[
        Span, Meta(description="Seconds between readings of the whole cloud.")
    ] = 3600
    keep_snapshots: Annotated[
        Span, Meta(description="Seconds for which a plan keeps its snapshot.")
    ] = 3 * 86400
    keep_records: Annotated[
        Span, Meta(description="Seconds for which audits and plans are kept after they have ended.")
    ] = 30 * 86400
    keep_history: Annotated[
        Span,
        Meta(description="Seconds for which the history of moves and of users' actions is kept."),
    ] = 365 * 86400


class AutomationOptions(OptionGroup, frozen=True):
    """The options of [automation]: the limits on plans that start by themselves."""

    max_moves: Annotated[
        int, Meta(ge=1, le=10**9, description="The most moves in a plan that starts by itself.")
    ] = 10
    cooldown: Annotated[
        int,
        Meta(ge=0, le=86400, description="Seconds before a repeating audit moves a guest again."),
    ] = 600
    max_down_percent: Annotated[
        float,
        Meta(
            ge=0,
            le=100,
            description="Automation pauses while more than this percentage of the hosts are down.",
        ),
    ] = 20
    windows: Annotated[
        tuple[str, ...],
        Meta(
            description="The hours in which plans may start by themselves, such as Mon-Fri "
            "22:00-06:00. If it is empty, they may start at any time."
        ),
    ] = ()
    timezone: Annotated[
        str, Meta(description="The time zone of the windows, such as Europe/Oslo.")
    ] = "UTC"
    hot_cpu_percent: Annotated[
        Annotated[float, Meta(ge=1, le=100)] | None,
        Meta(
            description="A host over this percentage of CPU use is shown as hot. By default, the "
            "audits' thresholds apply."
        ),
    ] = None
    hot_ram_percent: Annotated[
        Annotated[float, Meta(ge=1, le=100)] | None,
        Meta(
            description="A host over this percentage of RAM use is shown as hot. By default, the "
            "audits' thresholds apply."
        ),
    ] = None

    def __post_init__(self) -> None:
        zone_named(self.timezone)
        force_setattr(self, "windows", with_shared_hours(self.windows))
        for text in self.windows:
            try:
                Window(text)
            except ValueError as error:
                raise ValueError(f"windows: {error}") from None

    def is_open(self, moment: datetime) -> bool:
        local = moment.astimezone(zone_named(self.timezone))
        return not self.windows or any(Window(text).holds(local) for text in self.windows)


class CoordinationOptions(OptionGroup, frozen=True):
    """The options of [coordination]: how the service's instances know of each other."""

    backend_url: Annotated[
        Secret | None,
        VERBATIM,
        Meta(
            description="The tooz URL, such as that of etcd, through which several instances "
            "coordinate. By default, a local file lock is used."
        ),
    ] = None
    takeover_after: Annotated[
        int,
        Meta(
            ge=3,
            le=3600,
            description="If an instance of the service is silent for this many seconds, another "
            "takes over its work.",
        ),
    ] = 30

    def __post_init__(self) -> None:
        if self.backend_url and "://" not in self.backend_url:
            raise ValueError("backend_url must look like etcd3+https://etcd.example.org:2379")


class NotificationOptions(OptionGroup, frozen=True):
    """The options of [notifications]: where the service listens to Nova, and sends its own."""

    transport_url: Annotated[
        Secret | None,
        VERBATIM,
        Meta(
            description="The URL of the message bus on which Nova sends notifications. For "
            "several, put each on its own line."
        ),
    ] = None
    exchange: Annotated[str, Meta(description="Nova's control_exchange.")] = "nova"
    topics: Annotated[
        tuple[str, ...], Meta(description="Nova's versioned_notifications_topics.")
    ] = ("versioned_notifications",)
    pool: Annotated[str, Meta(description="The name of trimtab's own queue.")] = "trimtab"
    sole_consumer: Annotated[
        bool,
        Meta(
            description="Read Nova's own queue in place of trimtab's. Set this only if no other "
            "service reads that queue."
        ),
    ] = False
    driver_conf: Annotated[
        Path | None,
        Meta(description="A file with the same [oslo_messaging_rabbit] section as Nova's."),
    ] = None
    send_url: Annotated[
        Secret | None,
        VERBATIM,
        Meta(description="The URL of the message bus to which trimtab sends notifications."),
    ] = None
    send_exchange: Annotated[
        str, Meta(description="The exchange to which trimtab sends notifications.")
    ] = "watcher"
    send_topics: Annotated[
        tuple[str, ...], Meta(description="The topics to which trimtab sends notifications.")
    ] = ("notifications",)
    webhook_url: Annotated[
        Secret | None, VERBATIM, Meta(description="A URL to which trimtab posts notifications.")
    ] = None
    webhook_events: Annotated[
        tuple[str, ...], Meta(description="Patterns of the event types that the webhook gets.")
    ] = ("*",)
    webhook_token: Annotated[
        Secret | None, VERBATIM, Meta(description="A bearer token for the webhook.")
    ] = None
    webhook_ca_file: Annotated[
        Path | None, Meta(description="The CA that signed the webhook's certificate.")
    ] = None

    def __post_init__(self) -> None:
        if any("://" not in url for url in self.buses):
            raise ValueError("transport_url must look like rabbit://user:password@host:5672/")
        if not self.topics:
            raise ValueError("topics: name at least one")
        if any(self.pool.startswith(f"{topic}.") for topic in self.topics):
            raise ValueError("pool: that queue is shared, so others would lose their messages")
        if self.send_url and not re.fullmatch(r"[\w+]+://\S*", self.send_url):
            raise ValueError("send_url must be one bus, such as rabbit://user:password@host:5672/")
        if self.webhook_url and not re.fullmatch(r"https?://[^\s/]\S*", self.webhook_url):
            raise ValueError("webhook_url must look like https://hooks.example.org/trimtab")
        if self.webhook_token and not re.fullmatch(r"[!-~]+", self.webhook_token):
            raise ValueError("webhook_token must be one word, without `Bearer`")
        if not (self.send_topics and self.webhook_events):
            raise ValueError("send_topics and webhook_events: name at least one")

    @property
    def receivers(self) -> tuple[str, ...]:
        addresses = {"bus": self.send_url, "webhook": self.webhook_url}
        return tuple(name for name, address in addresses.items() if address)

    @property
    def buses(self) -> tuple[Secret, ...]:
        """A line holds one bus, since commas separate the brokers of one."""
        lines = (line.strip() for line in (self.transport_url or "").splitlines())
        return tuple(dict.fromkeys(Secret(line) for line in lines if line))
