"""Free and disable hosts, going by an hour of load."""

from typing import Annotated

from trimtab.strategies.base import MetricsWanted
from trimtab.strategies.consolidate.consolidation import Consolidating, ConsolidationParameters
from trimtab.strategies.parameters import Window, about


class WorkloadParameters(ConsolidationParameters, frozen=True, kw_only=True):
    """The parameters of `vm_workload_consolidation`."""

    period: Annotated[
        Window, about("How many seconds to look back for each guest's peak load.")
    ] = 3600
    granularity: Annotated[Window, about("Seconds between two samples of a guest's load.")] = 300


class VmWorkloadConsolidation(Consolidating[WorkloadParameters]):
    """Empty and disable as many hosts as allocation and peak use allow."""

    name = "vm_workload_consolidation"
    parameters_type = WorkloadParameters

    @classmethod
    def metrics_wanted(cls, parameters: WorkloadParameters) -> MetricsWanted | None:
        wanted = MetricsWanted(("cpu",), parameters.period, parameters.granularity)
        return wanted if parameters.ceiling else None
