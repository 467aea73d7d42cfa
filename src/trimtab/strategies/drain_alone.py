"""Find what blocks each host when it is the only one to be drained."""

from collections.abc import Container

from trimtab.strategies.base import Proposal
from trimtab.strategies.host_maintenance import HostMaintenance

_FAILURES_WITH_PATIENCE = 20  # Hosts after these get a shorter search.


class DrainAlone(HostMaintenance):
    """It makes no move. Drained together, the hosts would take each other's room."""

    def move_cold(self) -> Container[str]:
        if not self.parameters.disable_live_migration:
            return ()
        hosts = (self.cluster.host_named[name] for name in self.parameters.hosts)
        return {ident for host in hosts for ident in host.guests}

    def propose(self) -> Proposal:
        hosts, proposal, failures = list(self.draining), Proposal(""), 0
        board = self.board
        self.draining.clear()
        for host in hosts:
            self.draining[host], mark = None, board.mark()
            evacuation = self.evacuation([host], may_displace=True)
            patience = self.patience if failures < _FAILURES_WITH_PATIENCE else self.patience // 10
            failures += bool(evacuation.place(board.pieces_from(host.index), patience))
            proposal.unresolved += self.blockers(evacuation)
            board.undo(mark)
            self.draining.clear()
        return proposal
