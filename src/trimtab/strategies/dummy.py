"""A plan that changes nothing, for trying out the way from an audit to the applier."""

from typing import Annotated

from msgspec import Meta

from trimtab.model.plan import Action
from trimtab.strategies.base import Proposal, Strategy
from trimtab.strategies.parameters import Parameters, about


class DummyParameters(Parameters, frozen=True, kw_only=True):
    """The parameters of `dummy`."""

    para1: Annotated[float, Meta(ge=1, le=10.2), about("Seconds to sleep, from 1 to 10.2.")] = 3.2
    para2: Annotated[str, about("The second message.")] = "hello"


class Dummy(Strategy[DummyParameters]):
    """Plan two messages and a sleep, to try out the applier."""

    name = "dummy"
    goal = "dummy"
    parameters_type = DummyParameters

    def propose(self) -> Proposal:
        actions = [
            Action("nop", {"message": "hello World"}, "action-1"),
            Action("nop", {"message": self.parameters.para2}, "action-2", ("action-1",)),
            Action("sleep", {"duration": self.parameters.para1}, "action-3", ("action-2",)),
        ]
        return Proposal("Two messages and a sleep. The cloud does not change.", actions=actions)
