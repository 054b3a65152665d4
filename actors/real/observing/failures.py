"""Takes apart the message with which a scheduler reports a failed attempt."""

import re

from towtank.clusters.kube.log import Rejection

_NO_FIT = re.compile(r"0/(\d+) nodes are available: (.*?)\.(?: preemption: .*)?", re.DOTALL)
_COUNTED = re.compile(r"(?:^|, )(\d+) (.*?)(?=, \d+ |$)")
_PLUGIN_ERROR = re.compile(r'running (\w+) plugin "(\w+)"')
# The log does not say which plugin rejected a node, but each of upstream's has reasons of its own.
_PLUGIN_BY_WORDS = {
    "Insufficient ": "NodeResourcesFit",
    "Too many pods": "NodeResourcesFit",
    "were unschedulable": "NodeUnschedulable",
    "untolerated taint": "TaintToleration",
    "node affinity/selector": "NodeAffinity",
    "free ports": "NodePorts",
    "topology spread": "PodTopologySpread",
    "affinity rules": "InterPodAffinity",
    "persistentvolumeclaim": "VolumeRestrictions",
}


def point_and_plugin(error: str) -> tuple[str, str]:
    """Both are empty if the message does not say."""
    found = _PLUGIN_ERROR.search(error)
    return (found[1], found[2]) if found else ("", "")


def rejections(message: str, other_plugin: str) -> tuple[Rejection, ...]:
    """The message counts the nodes, and does not name them. `other_plugin` is the profile's one addition."""
    if (parts := _NO_FIT.fullmatch(message)) is None:
        return ()
    # A PreFilter's one reason holds for all nodes, and has no count.
    counted = _COUNTED.findall(parts[2]) or [(parts[1], parts[2])]
    return tuple(
        Rejection(
            next((plugin for words, plugin in _PLUGIN_BY_WORDS.items() if words in reason), other_plugin),
            reason,
            int(count),
        )
        for count, reason in counted
    )
