"""Finds the labels and nodes that pods' selectors use. Others can be left out, which keeps a scenario short."""

from collections import defaultdict
from collections.abc import Iterable

from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.importing.kubernetes import Raw
from towtank.importing.notes import Notes
from towtank.importing.shapes import PodShape


class SelectorUsage:
    def __init__(self, shapes: Iterable[PodShape], notes: Notes) -> None:
        self.pod_labels: set[str] = set()
        self.node_labels: set[str] = set()
        # For each node label, the values that pods select, in the order of first use.
        self.node_label_values: dict[str, dict[str, None]] = defaultdict(dict)
        # Names of nodes, and values of the label that holds a node's name.
        self.nodes: set[str] = set()
        for shape in shapes:
            for key, value in shape.constraints():
                match key, value:
                    case "labelSelector", dict():
                        self.pod_labels.update(_keys(value))
                    case "matchLabelKeys", list():
                        self.pod_labels.update(value)
                    case "namespaceSelector", dict():
                        for label in _keys(value):
                            if label != "kubernetes.io/metadata.name":
                                notes.unmodelled("a namespace's label", label, "namespaceSelector does not find it")
                    case "topologyKey", str():
                        self.node_labels.add(value)
                    case "nodeName", str():
                        self.nodes.add(value)
                    case "nodeSelector", dict():
                        self._add_node_term({"matchLabels": value})
                    case "preference", dict():
                        self._add_node_term(value)
                    case "nodeSelectorTerms", list():
                        for term in value:
                            self._add_node_term(term)

    def _add_node_term(self, term: Raw) -> None:
        self.node_labels.update(_keys(term))
        self.nodes.add(term.get("matchLabels", {}).get(HOSTNAME, ""))
        for requirement in (*term.get("matchExpressions", ()), *term.get("matchFields", ())):
            if requirement["key"] in (HOSTNAME, "metadata.name"):
                self.nodes.update(requirement.get("values", ()))
            if requirement["operator"] == "In":
                self.node_label_values[requirement["key"]] |= dict.fromkeys(requirement["values"])
        for key, value in term.get("matchLabels", {}).items():
            self.node_label_values[key][value] = None
        self.nodes.discard("")


def _keys(selector: Raw) -> list[str]:
    return [*selector.get("matchLabels", ()), *(each["key"] for each in selector.get("matchExpressions", ()))]
