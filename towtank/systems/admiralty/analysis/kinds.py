"""The kinds of cause that only Admiralty has, and its words in a pod's story."""

from towtank.analysis.attempts import Attempts
from towtank.analysis.causes.kinds import Cause, Kind
from towtank.clusters.fleet import log
from towtank.systems.admiralty.analysis.translator import PROXY

KINDS = {
    "missing-status": Kind(
        "Missing status",
        "Filter waited on {targets}, which could not create the pod and wrote no status",
        ("chaperon-failure-status",),
        "give {targets} what the pod needs",
    ),
    "unresponsive-target": Kind(
        "Unresponsive target",
        "the API server of {targets} did not answer",
        ("impatient-filter",),
        "remove the Target of {targets} until it answers again",
    ),
    "no-verdict": Kind(
        "No verdict in time",
        "Filter gave up on {targets}, where the candidate was neither reserved nor refused",
        ("impatient-filter",),
        "get the agent and the candidate scheduler of {targets} running again",
    ),
    "target-error": Kind("Target errors", "calls to {targets} failed"),
    "throttled": Kind(
        "Client throttling",
        "the proxy's own rate limit held back its calls to {targets}",
        ("watch-chaperons",),
        settings=(("raise", "proxy-qps"),),
    ),
    "filter": Kind(
        "Filter's round of polls",
        "one pod at a time, Filter waited for an answer from {targets}",
        ("watch-chaperons", "bounded-fan-out"),
        routine=True,
    ),
    "reserve": Kind("Reserve", "the proxy allowed the candidate in {targets}", routine=True),
    "prebind": Kind(
        "PreBind", "the proxy waited for the candidate to be bound in {targets}", ("watch-chaperons",), routine=True
    ),
    "prebind-timeout": Kind("PreBind timed out", "{targets} never showed the allowed candidate as bound"),
    "prebind-race": Kind(
        "PreBind race",
        "PreBind read a stale condition from {targets} and gave up on a candidate that was bound all the same",
        ("prebind-ignores-stale",),
    ),
    "unnoticed-room": Kind(
        "Room went unnoticed",
        "a candidate had found room in {targets}, but the proxy pod was not woken or read an older refusal",
        ("watch-chaperons", "filter-trusts-reservation"),
    ),
    "feedback-backlog": Kind(
        "Feedback backlog",
        "the work was done, but the source showed that late, because the agent's one client to it was throttled",
        ("finalize-chosen-target",),
        settings=(("raise", "controller-qps"),),
    ),
    "no-target": Kind("No target", "no Target or ClusterTarget serves the pod's namespace"),
    "pinned": Kind("Pinned", "the pod may go nowhere else while its allowed candidate could be running in {targets}"),
}

FILTER, RESERVE, THROTTLED = Cause("filter"), Cause("reserve"), Cause("throttled")
UNRESPONSIVE, NO_VERDICT, TARGET_ERROR = Cause("unresponsive-target"), Cause("no-verdict"), Cause("target-error")
PREBIND, PREBIND_TIMEOUT, PREBIND_RACE = Cause("prebind"), Cause("prebind-timeout"), Cause("prebind-race")
UNNOTICED_ROOM, FEEDBACK_BACKLOG = Cause("unnoticed-room"), Cause("feedback-backlog")
# The candidate was neither bound nor refused while the pod waited, so nothing shows that it was a prebind race.
STALE_READ = Cause("failed-attempt", "PreBind read a stale condition")

# The same failure as another pod meets it: room that went unnoticed, or was not given back, is in its way.
RESERVED_ROOM = Cause("unnoticed-room", "reserved for other pods")
RESERVED_ROOM_KIND = Kind(
    "Room stood reserved and empty",
    "the pod would have fitted in {targets}, but candidates that were not allowed to bind held the room",
    ("watch-chaperons", "filter-trusts-reservation", "release-deleted-candidate", "prebind-ignores-stale"),
)


OBSERVATION_WORDS = {"stale read": "STALE READ by PreBind", "stale refusal": "Filter read a stale refusal"}

_OUTCOME_WORDS = {
    "reserved": "had room",
    "timeout": "gave no verdict",
    "no-answer": "did not answer",
    "throttled": "could not be asked in time",
    "error": "gave an error",
    "failed-condition": "showed a failed condition",
    "gone": "had no chaperon",
}


class WaitsInAttempts:
    """Adds each wait of Admiralty's plugins on a chaperon to the attempts in a pod's story."""

    def __init__(self, attempts: Attempts) -> None:
        self._attempts = attempts

    def on_waited(self, record: log.Waited) -> None:
        if (attempt := self._attempts.latest(record)) is None:
            return
        attempt["waits"].append(
            {
                "point": record.point,
                "target": record.target,
                "start": round(record.since, 6),
                "end": round(record.at, 6),
                "outcome": record.outcome,
                "text": _OUTCOME_WORDS.get(record.outcome, record.outcome),
                "reason": record.reason,
                "version": record.version,
                "calls": record.calls,
                "throttled": round(record.throttled, 6),
                "background": record.background,
            }
        )
        if record.outcome == "failed-condition":
            attempt["why"] = f"PreBind read {record.reason} and gave up"
        elif record.outcome == "reserved" and record.scheduler == PROXY and not record.background:
            attempt["foundRoom"] = True
