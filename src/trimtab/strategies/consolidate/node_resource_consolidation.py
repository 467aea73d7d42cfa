"""Free hosts and leave them enabled, with or without metrics."""

from typing import Annotated, Literal

from trimtab.strategies.base import MetricsWanted
from trimtab.strategies.consolidate.consolidation import Consolidating, ConsolidationParameters
from trimtab.strategies.parameters import about


class NodeParameters(ConsolidationParameters, frozen=True, kw_only=True):
    """The parameters of `node_resource_consolidation`."""

    host_choice: Annotated[
        Literal["auto", "specify"] | str, about("No effect: every move names its destination.")
    ] = "auto"


class NodeResourceConsolidation(Consolidating[NodeParameters]):
    """Empty as many hosts as allocation and peak use allow, and leave them enabled."""

    name = "node_resource_consolidation"
    parameters_type = NodeParameters
    disables = False
    ignored = ("host_choice",)

    @classmethod
    def metrics_wanted(cls, parameters: NodeParameters) -> MetricsWanted | None:
        return MetricsWanted((), period=3600) if parameters.ceiling else None
