"""Proposed fixes for Admiralty, and the classes that each puts in the place of the released ones."""

from towtank.clusters.kube.picks import Switch
from towtank.clusters.systems.admiralty.candidate import CandidatePlugin, CandidateWatch
from towtank.clusters.systems.admiralty.chaperon import ChaperonController, FailedCreate, MissingPod
from towtank.clusters.systems.admiralty.feedback import FeedbackController
from towtank.clusters.systems.admiralty.patches.bounded_fan_out import ClearAskedTargets, WideningSearch
from towtank.clusters.systems.admiralty.patches.impatient_filter import ImpatientFlow
from towtank.clusters.systems.admiralty.patches.one_allowed_candidate import (
    PinBeforeAllowing,
    PinningProxyPlugin,
    WithdrawBeforeGivingUp,
    WithdrawingChaperonController,
)
from towtank.clusters.systems.admiralty.patches.small import (
    ConfirmingFeedbackController,
    ConfirmMissingPod,
    FinalizeChosenTarget,
    ReleasingCandidatePlugin,
    ReportFailedCreate,
)
from towtank.clusters.systems.admiralty.patches.watch_chaperons import WakingPostFilter, WatchChaperons, WatchedTargets
from towtank.clusters.systems.admiralty.proxy.plugin import FilterOrder, ProxyFilterLast, ProxyPlugin, TargetSearch
from towtank.clusters.systems.admiralty.proxy.steps import (
    FilterVerdict,
    IgnoreStale,
    KeepPolling,
    PreBindVerdict,
    ProxyFlow,
    ProxyPostBind,
    ProxyPostFilter,
    ProxyPreBind,
    ProxyReserve,
    TrustReservation,
)
from towtank.clusters.systems.admiralty.proxy.target import Targets
from towtank.clusters.systems.admiralty.webhook import Finalizers

_ADMIRALTY = "https://github.com/admiraltyio/admiralty"
_OURS = "docs/admiralty.md#hardened"

SWITCHES = (
    Switch(
        "chaperon-failure-status",
        "patch",
        "A chaperon whose pod cannot be created says so, and Filter rejects it at once",
        f"{_ADMIRALTY}/pull/227",
        {FailedCreate: ReportFailedCreate},
    ),
    Switch(
        "prebind-keeps-polling",
        "patch",
        "The proxy's PreBind polls on through any failed condition",
        f"{_ADMIRALTY}/pull/208",
        {PreBindVerdict: KeepPolling},
    ),
    Switch(
        "prebind-ignores-stale",
        "patch",
        "The proxy's PreBind fails only on a candidate that has no room now",
        "docs/admiralty.md#the-prebind-race",
        {PreBindVerdict: IgnoreStale},
    ),
    Switch(
        "proxy-filter-last",
        "operator",
        "The proxy's Filter runs after the other filters, as in earlier versions",
        f"{_ADMIRALTY}/pull/208",
        {FilterOrder: ProxyFilterLast},
    ),
    Switch(
        "one-allowed-candidate",
        "patch",
        "No second candidate is allowed until the first one's target has withdrawn it",
        "docs/admiralty.md#double-bind",
        {
            ProxyPlugin: PinningProxyPlugin,
            ProxyReserve: PinBeforeAllowing,
            ProxyPreBind: WithdrawBeforeGivingUp,
            ChaperonController: WithdrawingChaperonController,
        },
    ),
    Switch(
        "watch-chaperons",
        "patch",
        "Both plugins watch chaperons, and a reservation wakes its pod",
        _OURS,
        {Targets: WatchedTargets, ProxyPostFilter: WakingPostFilter, CandidateWatch: WatchChaperons},
    ),
    Switch(
        "filter-trusts-reservation",
        "patch",
        "In Filter, a reservation outranks an older condition",
        _OURS,
        {FilterVerdict: TrustReservation},
    ),
    Switch(
        "release-deleted-candidate",
        "patch",
        "A candidate frees its room once its chaperon is gone",
        _OURS,
        {CandidatePlugin: ReleasingCandidatePlugin},
    ),
    Switch(
        "impatient-filter",
        "patch",
        "A slow target is waited for outside the scheduling cycle",
        _OURS,
        {ProxyFlow: ImpatientFlow},
    ),
    Switch(
        "bounded-fan-out",
        "patch",
        "Filter asks a few targets, and more only if they refuse",
        _OURS,
        {TargetSearch: WideningSearch, ProxyPostBind: ClearAskedTargets},
    ),
    Switch(
        "finalize-chosen-target",
        "patch",
        "A proxy pod gets a finalizer only for a target that is chosen",
        _OURS,
        {Finalizers: FinalizeChosenTarget},
    ),
    Switch(
        "confirm-missing-chaperon",
        "patch",
        "The agent asks the server before it deletes something because a cache lacks an object",
        _OURS,
        {MissingPod: ConfirmMissingPod, FeedbackController: ConfirmingFeedbackController},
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
)
