"""Drives `towtank serve idle` with a mix of several kinds of pod. docs/serve.md describes the flags."""

import sys
from argparse import SUPPRESS, Namespace
from typing import Any

from locust import events

from towtank.errors import InputError, suggest
from towtank.load import ScheduledUser

REQUESTS: dict[str, Any] = {"cpu": "100m", "memory": "128Mi"}
KINDS: dict[str, dict[str, Any]] = {
    "ordinary": {},
    "urgent": {"priority": 1000},
    "no-reservation": {"annotations": {"multicluster.admiralty.io/no-reservation": ""}},
    # One target of the built-in fleets lacks this account.
    "missing-account": {"spec": {"serviceAccountName": "trainer"}},
    # In `idle-gpus` only a few targets have room for it, which bounds how often it can lose the prebind race.
    "training": {"requests": REQUESTS | {"nvidia.com/gpu": 1}, "spec": {"serviceAccountName": "trainer"}},
}


@events.init_command_line_parser.add_listener  # type: ignore[untyped-decorator]
def add_flags(parser: Any) -> None:
    flag = parser.add_argument
    flag("--rate", default="0.25", help="Pods a second, for each user")
    flag("--pattern", default="steady", choices=["steady", "poisson", "bursts", "ramp"], help="How they arrive")
    flag("--length", default="", help="How long they arrive, like 90s; if empty, until locust stops")
    flag("--mix", default="ordinary=14,urgent=3,no-reservation=2,missing-account=1", help="Kinds and their weights")
    flag("--burst", default="10", help="Pods in each burst")
    flag("--ramp-to", default="", help="The rate at which a ramp ends; if empty, four times --rate")
    flag("--run-for", default="60s", help="How long each pod runs; if empty, for good")
    flag("--drain", default="30s", help="After --length, how long to wait for the last pods")
    flag("--seed", type=int, default=1, help="Another seed gives other arrivals")
    flag("--stop-fleet", action="store_true", help="Stop `towtank serve` when the test ends")
    flag("--check-flags", action="store_true", help=SUPPRESS, include_in_web_ui=False)


@events.init.add_listener  # type: ignore[untyped-decorator]
def end_if_only_checking(environment: Any, **_: object) -> None:
    """Bad flags have ended locust by now. `make load` asks before it starts a fleet."""
    if environment.parsed_options.check_flags:
        sys.exit(0)


class PodUser(ScheduledUser):
    @classmethod
    def configure(cls, options: Namespace) -> None:
        arrivals = {"pattern": options.pattern, "rate": options.rate, "size": options.burst}
        if length := options.length:
            arrivals["for"] = length
        if options.pattern == "ramp":
            if not length:
                raise InputError("--pattern ramp: say how long it takes, with --length")
            arrivals["to"] = options.ramp_to or 4 * _number("--rate", options.rate)
        cls.arrivals, cls.mix = arrivals, _mix(options.mix, options.run_for)
        cls.seed, cls.drain, cls.stop_fleet = options.seed, options.drain, options.stop_fleet


def _mix(text: str, run_for: str) -> list[dict[str, Any]]:
    mix = []
    for part in text.split(","):
        kind, _, written = (word.strip() for word in part.partition("="))
        if kind not in KINDS:
            raise InputError(f"--mix: no kind of pod is named {kind!r}; {suggest(kind, KINDS)}")
        if weight := _number("--mix", written or "1"):
            mix.append({"name": kind, "weight": weight, "requests": REQUESTS, "runFor": run_for or None, **KINDS[kind]})
    return mix


def _number(flag: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{flag}: should be a number, not {text!r}") from None
