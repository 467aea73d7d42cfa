from trimtab.api import Parameters, Proposal, Strategy, Unresolved


class EvictParameters(Parameters, frozen=True, kw_only=True):
    host: str
    project: str


class EvictProject(Strategy[EvictParameters]):
    """Move one project's guests off a host."""

    name = "evict_project"
    parameters_type = EvictParameters

    def propose(self) -> Proposal:
        proposal = Proposal(summary=f"Clears {self.parameters.host} of the project.")
        for guest in list(self.cluster.find_host(self.parameters.host).guests.values()):
            if guest.project_id != self.parameters.project:
                continue
            hosts = (host for host in self.cluster.hosts if self.verify_destination(guest, host))
            if host := next(hosts, None):
                proposal.moves.append(self.relocate(guest, host, "Its project must leave."))
            else:
                reason = f"No host takes {guest.id}."
                proposal.unresolved.append(Unresolved(instance=guest.id, reason=reason))
        return proposal
