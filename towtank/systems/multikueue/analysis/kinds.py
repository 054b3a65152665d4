"""The causes that only MultiKueue has."""

from towtank.analysis.causes.kinds import Cause, Kind

KINDS = {
    "dispatch": Kind("Dispatch", "the manager had yet to take its next step with the workers", routine=True),
    "remote-throttled": Kind(
        "Manager's rate limit",
        "the manager's calls to its workers were held back by its own rate limit",
        settings=(("raise", "remote-qps"),),
    ),
    "hung-worker": Kind(
        "Hung worker",
        "the manager stood still until {targets} answered",
        advice="repair {targets}",
    ),
    "lost-worker": Kind("Lost worker", "the manager had lost its connection to {targets}"),
    "overlooked-worker": Kind(
        "Overlooked worker",
        "the job was never offered to {targets}, which had free quota but had been away when the manager last looked "
        "at the job",
        ("offer-on-reconnect",),
        advice="use --set dispatcher=Incremental, with a dispatcher-step that covers all workers, since it tries "
        "again for a worker that is away",
    ),
    "not-offered": Kind(
        "Not offered",
        "{targets} had free quota, but the dispatcher had not nominated it yet",
        settings=(("raise", "dispatcher-step"),),
    ),
}

COPYING = Cause("dispatch", "copying the Workload to them")
STARTING = Cause("dispatch", "seeing which one admitted it, and creating the job there")
THROTTLED, LOST_WORKER, NOT_OFFERED = Cause("remote-throttled"), Cause("lost-worker"), Cause("not-offered")
HUNG_CALL = Cause("hung-worker", "each pass over a job asks every connected worker in turn")
HUNG_WATCH = Cause("hung-worker", "it connects to one worker at a time")
OVERLOOKED = Cause("overlooked-worker")
