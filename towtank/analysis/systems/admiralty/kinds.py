"""The kinds of cause that only Admiralty has."""

from towtank.analysis.causes.kinds import Cause, Kind

KINDS = {
    "missing-status": Kind(
        "Missing status",
        "Filter waited on {targets}, which could not create the pod and wrote no status",
        ("chaperon-failure-status",),
        "give the target what the pod needs",
    ),
    "unresponsive-target": Kind(
        "Unresponsive target",
        "the API server of {targets} did not answer",
        ("impatient-filter",),
        "remove the Target while it is unwell",
    ),
    "no-verdict": Kind(
        "No verdict in time",
        "Filter gave up on {targets}, where the candidate was neither reserved nor refused",
        ("impatient-filter",),
        "look at the target's agent and candidate scheduler",
    ),
    "target-error": Kind("Target errors", "calls to {targets} failed"),
    "throttled": Kind(
        "Client throttling",
        "the proxy's own rate limit held back its calls to {targets}",
        ("watch-chaperons",),
        "raise the setting proxy-qps",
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
}

FILTER, RESERVE, THROTTLED = Cause("filter"), Cause("reserve"), Cause("throttled")
UNRESPONSIVE, NO_VERDICT, TARGET_ERROR = Cause("unresponsive-target"), Cause("no-verdict"), Cause("target-error")
PREBIND, PREBIND_TIMEOUT, PREBIND_RACE = Cause("prebind"), Cause("prebind-timeout"), Cause("prebind-race")
UNNOTICED_ROOM = Cause("unnoticed-room")
# The candidate was neither bound nor refused while the pod waited, so nothing shows that it was a prebind race.
STALE_READ = Cause("failed-attempt", "PreBind read a stale condition")
