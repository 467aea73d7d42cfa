"""Free and disable hosts, going by two hours of load."""

from typing import Annotated

from trimtab.strategies.base import MetricsWanted
from trimtab.strategies.consolidate.consolidation import Consolidating, ConsolidationParameters
from trimtab.strategies.parameters import Window, about
from trimtab.strategies.watcher_parameters import Aggregation


class BasicParameters(ConsolidationParameters, frozen=True, kw_only=True):
    """The parameters of `basic`."""

    period: Annotated[
        Window, about("How many seconds to look back for each guest's peak load.")
    ] = 7200
    granularity: Annotated[Window, about("Seconds between two samples of a guest's load.")] = 300
    migration_attempts: Annotated[int, about("No effect.")] = 0
    aggregation_method: Annotated[
        Aggregation, about("No effect: trimtab always uses the peak load.")
    ] = Aggregation()


class Basic(Consolidating[BasicParameters]):
    """Empty and disable as many hosts as allocation and peak use allow."""

    name = "basic"
    parameters_type = BasicParameters
    ignored = ("migration_attempts", "aggregation_method")

    @classmethod
    def metrics_wanted(cls, parameters: BasicParameters) -> MetricsWanted | None:
        wanted = MetricsWanted(("cpu",), parameters.period, parameters.granularity)
        return wanted if parameters.ceiling else None
