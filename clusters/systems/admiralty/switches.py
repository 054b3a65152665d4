"""Proposed fixes for Admiralty, and the classes that each puts in the place of the released ones."""

from towtank.clusters.kube.picks import Switch
from towtank.clusters.systems.admiralty.candidate import CandidatePlugin, CandidateWatch
from towtank.clusters.systems.admiralty.chaperon import ChaperonController, FailedCreate, MissingPod
from towtank.clusters.systems.admiralty.feedback import FeedbackController
from towtank.clusters.systems.admiralty.patches import (
    bounded_fan_out,
    impatient_filter,
    one_allowed_candidate,
    small,
    watch_chaperons,
)
from towtank.clusters.systems.admiralty.proxy import plugin
from towtank.clusters.systems.admiralty.proxy.handle import Targets
from towtank.clusters.systems.admiralty.webhook import Finalizers

_ADMIRALTY = "https://github.com/admiraltyio/admiralty"
_OURS = "docs/admiralty.md#hardened"

SWITCHES = (
    Switch(
        "chaperon-failure-status",
        "patch",
        "A chaperon whose pod cannot be created says so, and Filter rejects it at once",
        f"{_ADMIRALTY}/pull/227",
        {FailedCreate: small.ReportFailedCreate},
    ),
    Switch(
        "prebind-keeps-polling",
        "patch",
        "The proxy's PreBind polls on through any failed condition",
        f"{_ADMIRALTY}/pull/208",
        {plugin.PreBindVerdict: plugin.KeepPolling},
    ),
    Switch(
        "prebind-ignores-stale",
        "patch",
        "The proxy's PreBind fails only on a candidate that has no room now",
        "docs/admiralty.md#the-prebind-race",
        {plugin.PreBindVerdict: plugin.IgnoreStale},
    ),
    Switch(
        "proxy-filter-last",
        "operator",
        "The proxy's Filter runs after the other filters, as in earlier versions",
        f"{_ADMIRALTY}/pull/208",
        {plugin.FilterOrder: plugin.ProxyFilterLast},
    ),
    Switch(
        "one-allowed-candidate",
        "patch",
        "No second candidate is allowed until the first one's target has withdrawn it",
        "docs/admiralty.md#double-bind",
        {
            plugin.ProxyPlugin: one_allowed_candidate.PinningProxyPlugin,
            plugin.ProxyReserve: one_allowed_candidate.PinBeforeAllowing,
            plugin.ProxyPreBind: one_allowed_candidate.WithdrawBeforeGivingUp,
            ChaperonController: one_allowed_candidate.WithdrawingChaperonController,
        },
    ),
    Switch(
        "watch-chaperons",
        "patch",
        "Both plugins watch chaperons, and a reservation wakes its pod",
        _OURS,
        {
            Targets: watch_chaperons.WatchedTargets,
            plugin.ProxyPostFilter: watch_chaperons.WakingPostFilter,
            CandidateWatch: watch_chaperons.WatchChaperons,
        },
    ),
    Switch(
        "filter-trusts-reservation",
        "patch",
        "In Filter, a reservation outranks an older condition",
        _OURS,
        {plugin.FilterVerdict: plugin.TrustReservation},
    ),
    Switch(
        "release-deleted-candidate",
        "patch",
        "A candidate frees its room once its chaperon is gone",
        _OURS,
        {CandidatePlugin: small.ReleasingCandidatePlugin},
    ),
    Switch(
        "impatient-filter",
        "patch",
        "A slow target is waited for outside the scheduling cycle",
        _OURS,
        {plugin.ProxyFlow: impatient_filter.ImpatientFlow},
    ),
    Switch(
        "bounded-fan-out",
        "patch",
        "Filter asks a few targets, and more only if they refuse",
        _OURS,
        {plugin.TargetSearch: bounded_fan_out.WideningSearch, plugin.ProxyPostBind: bounded_fan_out.ClearAskedTargets},
    ),
    Switch(
        "finalize-chosen-target",
        "patch",
        "A proxy pod gets a finalizer only for a target that is chosen",
        _OURS,
        {Finalizers: small.FinalizeChosenTarget},
    ),
    Switch(
        "confirm-missing-chaperon",
        "patch",
        "The agent asks the server before it deletes something because a cache lacks an object",
        _OURS,
        {MissingPod: small.ConfirmMissingPod, FeedbackController: small.ConfirmingFeedbackController},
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
