"""Get a snapshot from a file or a cloud, with the configuration and the metrics laid over it."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from trimtab.config.conf_file import read_settings
from trimtab.config.overlay import carried_over, configured
from trimtab.config.paths import Paths, as_paths, conf_files
from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.formats.files import read_snapshot
from trimtab.model.snapshot import Snapshot
from trimtab.strategies.base import MetricsWanted
from trimtab.text import Progress, listed

if TYPE_CHECKING:
    from trimtab.cloud.client.connection import Connection
    from trimtab.metrics.readings import Source


@dataclass
class Inputs:
    """The files and the cloud that a command's flags name."""

    snapshot_file: Path | None = None
    cloud: str | None = None
    region: str | None = None
    nova_conf: Paths = None
    config: Paths = None
    metrics: Paths = None

    @property
    def files(self) -> tuple[Path | None, ...]:
        """Those that no output may replace."""
        settings = self.settings
        named = (self.config, self.nova_conf, settings.nova_conf, settings.watcher_conf)
        confs = [file for paths in named for file in conf_files(paths)]
        return self.snapshot_file, *confs, *as_paths(self.metrics), settings.metrics.file

    @cached_property
    def settings(self) -> Settings:
        return replace(read_settings(self.config), given_nova_conf=as_paths(self.nova_conf))

    def read(
        self, wanted: MetricsWanted | None, progress: Progress, previous: Snapshot | None = None
    ) -> Snapshot:
        """A file keeps the load that it holds, unless `metrics` names another."""
        if self.snapshot_file is None:
            connection = self.connect(progress)
            snapshot = self.read_cloud(connection, progress, previous)
            if previous and wanted and wanted.profiles:
                from trimtab.load.profiles import profiles_by_guest, with_known_profiles

                snapshot = with_known_profiles(snapshot, profiles_by_guest(previous.instances))
            return self._measured(snapshot, wanted, connection, progress)
        if self.cloud or self.region:
            raise InputError("give a snapshot file or --os-cloud, not both")
        snapshot = self._read_file(self.snapshot_file, progress)
        return self._measured(snapshot, wanted, None, progress) if self.metrics else snapshot

    def read_with_source(self, progress: Progress) -> tuple[Snapshot, "Source"]:
        """With a snapshot file, a cloud is named only to find its metrics."""
        from trimtab.metrics.sources import open_source

        self._check_files()
        snapshot = self._snapshot_for_history(progress)
        named = self.cloud or self.region or not self.snapshot_file
        connection = self.connect(progress) if named else None
        source = open_source(self.settings, csv=self.metrics, connection=connection)
        if source is None:
            raise InputError(f"no history was found: {_ways_to_history(connection is not None)}")
        if snapshot:
            return snapshot, source
        assert connection is not None
        return self.read_cloud(connection, progress, None), source

    def connect(self, progress: Progress) -> "Connection":
        if not self.cloud and not is_cloud_in_environment():
            raise InputError(
                "no cloud is named: give --os-cloud NAME or set OS_* variables, or give a "
                "snapshot file where the command takes one. `trimtab demo` needs neither."
            )
        from trimtab.cloud.client.connection import connect

        self._check_files()
        progress("logging in")
        return connect(self.cloud, region=self.region)

    def _snapshot_for_history(self, progress: Progress) -> Snapshot | None:
        """Read before any history is looked for, which may have been given in its place."""
        if (path := self.snapshot_file) is None:
            return None
        try:
            return self._read_file(path, progress)
        except InputError as error:
            if ".csv" not in map(str.lower, path.suffixes) or not str(error).startswith(f"{path}:"):
                raise
            hint = f"It was given as the snapshot; a history goes after --metrics: --metrics {path}"
            raise InputError(f"{error}. {hint}") from None

    def _read_file(self, path: Path, progress: Progress) -> Snapshot:
        progress(f"reading {path}")
        return configured(read_snapshot(path), self.settings, fresh=False)

    def read_cloud(
        self, connection: "Connection", progress: Progress, previous: Snapshot | None
    ) -> Snapshot:
        from trimtab.cloud.reading.disclosure import with_disclosure
        from trimtab.cloud.reading.reader import read_cloud

        parallel = self.settings.cloud.parallel_requests
        snapshot = read_cloud(
            connection,
            progress=progress,
            parallel=parallel,
            previous=previous,
            leave_out_down_cells=bool(self.settings.cells),
        )
        if disclosed := with_disclosure(connection, snapshot):
            return configured(disclosed, self.settings, fresh=False)
        if previous:
            return carried_over(snapshot, previous, self.settings)
        return configured(snapshot, self.settings, fresh=True)

    def _check_files(self) -> None:
        """Reading a cloud can take minutes, so a wrong path is found first."""
        for path in (*conf_files(self.settings.nova_paths), *as_paths(self.metrics)):
            if not os.access(path, os.R_OK):
                cause = "Permission denied" if path.exists() else "No such file or directory"
                raise InputError(f"{path}: cannot be read: {cause}")

    def _measured(
        self,
        snapshot: Snapshot,
        wanted: MetricsWanted | None,
        connection: "Connection | None",
        progress: Progress,
    ) -> Snapshot:
        if wanted is None:
            unused = f"{listed(as_paths(self.metrics))} was not read: no measured load is needed."
            return _warned(snapshot, unused) if self.metrics else snapshot
        from trimtab.metrics.measuring import measured

        return measured(snapshot, wanted, self.settings, self.metrics, connection, progress)


def is_cloud_in_environment() -> bool:
    return any(os.environ.get(name) for name in ("OS_CLOUD", "OS_AUTH_URL"))


def _ways_to_history(is_connected: bool) -> str:
    others = "--metrics FILE.csv or a --config that names Prometheus"
    if is_connected:
        return f"the cloud's catalogue has neither Gnocchi nor Aetos, so give {others}"
    if is_cloud_in_environment():
        name = os.environ.get("OS_CLOUD") or "envvars"
        return (
            "beside a snapshot file, OS_* variables alone are not used. To read the cloud's "
            f"Gnocchi or Aetos, leave out the snapshot or give --os-cloud {name}. Or give {others}"
        )
    return f"give {others}, or --os-cloud for a cloud with Gnocchi or Aetos"


def _warned(snapshot: Snapshot, warning: str) -> Snapshot:
    return replace(snapshot, warnings=[*snapshot.warnings, warning])
