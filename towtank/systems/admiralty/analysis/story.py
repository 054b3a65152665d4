"""Admiralty's details in a pod's story: each wait of its plugins on a chaperon."""

from towtank.analysis.attempts import Attempts
from towtank.clusters.fleet import log
from towtank.systems.admiralty.analysis.translator import PROXY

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
