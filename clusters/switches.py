"""Past bugs and proposed fixes, by name. With none on, the model is upstream as released.

`clusters.assembly` turns them into plugins and policies; nothing else looks at them.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple

_ADMIRALTY = "https://github.com/admiraltyio/admiralty"
_KUBERNETES = "https://github.com/kubernetes/kubernetes"
_KUEUE = "https://github.com/kubernetes-sigs/kueue/issues/7433"
_OURS = "docs/hardened.md"


class Switch(NamedTuple):
    name: str
    # A "past bug" brings back what upstream has mended; a "patch" needs a change upstream.
    reach: Literal["operator", "patch", "past bug"]
    help: str
    reference: str
    includes: tuple[str, ...] = ()


_ALL = (
    Switch(
        "chaperon-failure-status",
        "patch",
        "A chaperon whose pod cannot be created says so, and Filter rejects it at once",
        f"{_ADMIRALTY}/pull/227",
    ),
    Switch(
        "prebind-keeps-polling",
        "patch",
        "The proxy's PreBind polls on through any failed condition",
        f"{_ADMIRALTY}/pull/208",
    ),
    Switch(
        "prebind-ignores-stale",
        "patch",
        "The proxy's PreBind fails only on a candidate that has no room now",
        "docs/failures/prebind-race.md",
    ),
    Switch(
        "proxy-filter-last",
        "operator",
        "The proxy's Filter runs after the other filters, as in earlier versions",
        f"{_ADMIRALTY}/pull/208",
    ),
    Switch(
        "one-allowed-candidate",
        "patch",
        "No second candidate is allowed until the first one's target has withdrawn it",
        "docs/failures/double-bind.md",
    ),
    Switch("watch-chaperons", "patch", "Both plugins watch chaperons, and a reservation wakes its pod", _OURS),
    Switch("filter-trusts-reservation", "patch", "In Filter, a reservation outranks an older condition", _OURS),
    Switch("release-deleted-candidate", "patch", "A candidate frees its room once its chaperon is gone", _OURS),
    Switch("impatient-filter", "patch", "A slow target is waited for outside the scheduling cycle", _OURS),
    Switch("bounded-fan-out", "patch", "Filter asks a few targets, and more only if they refuse", _OURS),
    Switch("finalize-chosen-target", "patch", "A proxy pod gets a finalizer only for a target that is chosen", _OURS),
    Switch(
        "confirm-missing-chaperon",
        "patch",
        "Feedback asks the server before it deletes what its cache calls an orphan",
        _OURS,
    ),
    Switch(
        "hardened",
        "patch",
        "towtank's proposal for Admiralty: ten switches together",
        _OURS,
        includes=(
            "chaperon-failure-status",
            "prebind-ignores-stale",
            "one-allowed-candidate",
            "watch-chaperons",
            "filter-trusts-reservation",
            "release-deleted-candidate",
            "impatient-filter",
            "bounded-fan-out",
            "finalize-chosen-target",
            "confirm-missing-chaperon",
        ),
    ),
    Switch(
        "forget-original-pod",
        "past bug",
        "After a failed bind the scheduler forgets the wrong copy of the pod, as in 1.7",
        f"{_KUBERNETES}/pull/50028",
    ),
    Switch(
        "drop-pod-on-forget-error",
        "past bug",
        "If forgetting fails, the pod is not queued again, as in 1.7",
        f"{_KUBERNETES}/pull/50106",
    ),
    Switch(
        "extender-not-recorded",
        "past bug",
        "An extender's rejection is not remembered, as in 1.29.4",
        f"{_KUBERNETES}/issues/122019",
    ),
    Switch(
        "reserve-never-rejects",
        "patch",
        "The ledger plugin counts what it would have denied, and lets it pass",
        "https://github.com/neondatabase/autoscaling/pull/891",
    ),
    Switch("admit-after-other-gates", "patch", "Kueue admits a pod only when no other gate is left", _KUEUE),
    Switch("rollback-failed-ungate", "patch", "Kueue gives quota back when it cannot ungate the pod", _KUEUE),
)
SWITCHES = {switch.name: switch for switch in _ALL}
# Two answers to the same question.
RIVALS = (("prebind-keeps-polling", "prebind-ignores-stale"),)


def expand(names: Iterable[str]) -> list[str]:
    """The plain switches that `names` turn on."""
    return sorted({part for name in names for part in SWITCHES[name].includes or (name,)})
