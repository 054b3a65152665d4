"""Admiralty's numbers. The defaults are those of 0.17.0 and its chart; those of a switch are our own choice."""

from dataclasses import dataclass

from towtank.clusters.kube.settings import KubeSettings, setting


@dataclass(frozen=True)
class AdmiraltySettings(KubeSettings):
    filter_timeout: float = setting(30.0, "interval", "patch", "How long the proxy's Filter waits for a candidate")
    prebind_timeout: float = setting(60.0, "interval", "patch", "How long the proxy's PreBind waits for the bind")
    candidate_timeout: float = setting(30.0, "interval", "patch", "How long a candidate waits to be allowed")
    poll_interval: float = setting(1.0, "interval", "patch", "Time between polls of a chaperon")
    proxy_qps: float = setting(5.0, "rate", "patch", "Calls a second from the proxy plugin to each target")
    proxy_burst: int = setting(10, "count", "patch", "Burst of the proxy plugin's clients")
    self_target_qps: float = setting(20.0, "rate", "patch", "Calls a second from the proxy plugin to a self Target")
    self_target_burst: int = setting(30, "count", "patch", "Burst of that client")
    candidate_qps: float = setting(20.0, "rate", "patch", "Calls a second from the candidate plugin")
    candidate_burst: int = setting(30, "count", "patch", "Burst of the candidate plugin's client")
    controller_qps: float = setting(5.0, "rate", "patch", "Calls a second from each client of Admiralty's controllers")
    controller_burst: int = setting(10, "count", "patch", "Burst of those clients")
    resync: float = setting(30.0, "period", "patch", "Time between the controllers' passes over all objects")
    heartbeat: float = setting(60.0, "period", "patch", "Time from a virtual node's last status write to its heartbeat")
    uptime: float | None = setting(
        None, "duration", "model", "How long the source's Admiralty has run at time zero; by default the seed draws it"
    )
    filter_patience: float = setting(
        1.5, "interval", "patch", "With impatient-filter: how long one target may hold the cycle"
    )
    fan_out: int = setting(3, "count", "patch", "With bounded-fan-out: how many targets are asked first")
    watch_fallback: float = setting(
        5.0, "interval", "patch", "With watch-chaperons: time between polls while the watch is quiet"
    )
    proxy_unschedulable_timeout: float = setting(
        60.0, "period", "operator", "How long an unschedulable proxy pod sleeps if no event wakes it"
    )
    proxy_scoring_strategy: str = setting(
        "LeastAllocated", "strategy", "operator", "LeastAllocated or MostAllocated, among targets"
    )
