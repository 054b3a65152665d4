"""Reads an API server's refusal to create an object: what is missing or in the way, and what to do about it."""

import re
from typing import NamedTuple

from towtank.analysis.causes.kinds import Fact

# kube-apiserver's words, the kind of object that they name, and the advice.
_PATTERNS = [
    (re.compile(pattern), kind, advice)
    for pattern, kind, advice in (
        (r'namespaces "(.+?)" not found', "Namespace", "create the namespace {name}"),
        (r'serviceaccount "(.+?)" not found', "ServiceAccount", "create the service account {namespace}/{name}"),
        (r"no PriorityClass with name (\S+)", "PriorityClass", "create the priority class {name}"),
        (r"exceeded quota: ([^,]+)", "ResourceQuota", "raise the ResourceQuota {namespace}/{name}"),
        (r"failed quota: ([^:]+)", "ResourceQuota", "state the resources that the quota {namespace}/{name} limits"),
        (r'admission webhook "(.+?)" denied', "ValidatingWebhook", "exempt the pod from the webhook {name}"),
    )
]
_NAMESPACED = ("ServiceAccount", "ResourceQuota")


class ServerRefusal(NamedTuple):
    # The server's words, without the object's name and the figures that differ from pod to pod.
    words: str
    facts: tuple[Fact, ...] = ()
    advice: str = ""


def read_refusal(message: str, cluster: str, namespace: str) -> ServerRefusal:
    words = message.rpartition("is forbidden: ")[2].partition(", requested: ")[0]
    for pattern, kind, advice in _PATTERNS:
        if found := pattern.search(words):
            fact = {
                "cluster": cluster,
                "kind": kind,
                "namespace": namespace if kind in _NAMESPACED else "",
                "name": found[1],
            }
            return ServerRefusal(words, (fact,), advice.format(namespace=namespace, name=found[1]) + " in {targets}")
    return ServerRefusal(words, ({"cluster": cluster},))
