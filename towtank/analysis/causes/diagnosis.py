"""Names the cause of each step of a pod's wait. A system with a scheduler of its own has a subclass."""

from collections.abc import Mapping

from towtank.analysis.causes import kinds
from towtank.analysis.causes.account import Account, Span
from towtank.analysis.causes.cycles import Cycle, Stretch
from towtank.analysis.causes.kinds import Blame, Cause, Causes, Obstacle
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE


class Diagnosis:
    """This class names the causes under kube-scheduler with its usual plugins. Times are in ticks."""

    # What a target's timeline calls the source's choice of that target.
    choice = "picked"

    def __init__(self, causes: Causes) -> None:
        self.causes = causes

    def open_account(self, pod: str, at: int) -> Account:
        return Account(pod, at, at)

    def split_cycle(self, cycle: Cycle, end: int) -> list[Stretch]:
        """What a scheduling cycle was spent on."""
        return [Stretch(cycle.start, end, cycle.otherwise)] if end > cycle.start else []

    def of_unfinished_cycle(self, cycle: Cycle) -> Blame:
        """The scheduler stopped, or the run ended, before the cycle did."""
        return cycle.otherwise, ""

    def of_failed_cycle(self, account: Account, cycle: Cycle, record: log.CycleEnded) -> Blame:
        found_no_node = record.point == "Filter" and record.reason == UNSCHEDULABLE
        account.following = (record.cluster,) if found_no_node else ()
        return self.of_failed_point(record), ""

    def of_binding(self, record: log.CycleEnded) -> Blame:
        """The cycle chose a node, and the binding begins."""
        return kinds.BIND, ""

    def of_failed_binding(self, account: Account, record: log.BindingEnded) -> Blame:
        account.following = ()
        return self.of_failed_point(record), ""

    def of_failed_point(self, record: log.CycleEnded | log.BindingEnded) -> Cause:
        return self.causes.get("failed-attempt", record.point + (f" of {record.plugin}" if record.plugin else ""))

    def of_rest(self, account: Account) -> Blame:
        """The pod backs off or sleeps after a failure."""
        account.failure = self.nearest(account, self.obstacles_of(account)) or account.failure
        return account.failure

    def of_gates(self, account: Account) -> Blame:
        source = account.scheduler[0]
        obstacle = account.obstacles.get(source)
        return (obstacle and self.nearest(account, {source: obstacle})) or (Cause("gated"), "")

    def obstacles_of(self, account: Account) -> Mapping[str, Obstacle]:
        """By cluster, the obstacles that explain the pod's last failure."""
        return {cluster: account.obstacles[cluster] for cluster in account.following if cluster in account.obstacles}

    def nearest(self, account: Account, obstacles: Mapping[str, Obstacle]) -> Blame | None:
        """Blames the cluster that is nearest to running the pod, and notes the facts of all that have that cause."""
        if not obstacles:
            return None
        if len(obstacles) == 1:
            [cluster] = obstacles
            if (only := obstacles[cluster]) is account.nearest:
                return only.cause, cluster
        else:
            cluster = _least_distant(obstacles, account.target)
        account.nearest = obstacles[cluster]
        cause = account.nearest.cause
        for obstacle in obstacles.values():
            if obstacle.cause == cause:
                if obstacle.facts:
                    self.causes.note(cause, obstacle.facts)
                if obstacle.holders:
                    account.note_holders(cause, obstacle.holders)
        return cause, cluster

    def obstacle_changed(self, account: Account, cluster: str) -> None:
        """There is news of what is in the pod's way in one cluster."""

    def defers(self, account: Account, span: Span) -> bool:
        """Whether the span's cause is not certain yet. If so, the diagnosis must book it by the wait's end."""
        return False

    def end_wait(self, account: Account) -> None:
        """Book whatever was deferred."""

    def candidate_decided(self, account: Account, target: str) -> None:
        """The pod's candidate in a target was bound, found no node, or was withdrawn."""

    def candidate_room_changed(self, account: Account, target: str, at: float) -> None:
        """That candidate's timeline has a new value of `has_room`."""

    def candidate_binding_failed(self, account: Account, record: log.BindingEnded) -> str:
        """Returns the note for its timeline."""
        return f"{record.point} failed"


def _least_distant(obstacles: Mapping[str, Obstacle], blamed: str) -> str:
    """A tie goes to the cluster that is blamed already, so that the timeline does not flicker."""
    return min(obstacles, key=lambda name: (obstacles[name].distance, name != blamed))
