from trimtab.api import MetricsRequest, Readings, Samples, Settings


class Flat:
    """Every guest is as busy as `[metrics_plugin] percent` says."""

    name = "Flat"

    def __init__(self, settings: Settings, connection: object) -> None:
        self.percent = float(settings.metrics_plugin["percent"])

    def read(self, request: MetricsRequest) -> Readings:
        rows = ((position, request.now, self.percent) for position in range(len(request.guests)))
        return Readings({"cpu": Samples.of(rows)}, end=request.now)
