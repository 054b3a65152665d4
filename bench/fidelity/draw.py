"""Random nodes and pods, written as a scenario writes them. Their specs are valid for a real API server too."""

from collections.abc import Sequence
from random import Random
from typing import Any

from towtank.clusters.kube.objects.kinds import HOSTNAME

Data = dict[str, Any]

NAMESPACES = ("default", "other")
PRIORITY_CLASSES: list[Data] = [
    {"name": "scavenger", "value": -10},
    {"name": "low", "value": 10},
    {"name": "high", "value": 1000},
    {"name": "patient", "value": 500, "preemptionPolicy": "Never"},
]
RUNTIME_CLASS, OVERHEAD = "sandbox", {"cpu": "250m", "memory": "120Mi"}
# This claim exists in each namespace.
CLAIM = "data"
ZONE, GPU = "topology.kubernetes.io/zone", "example.com/gpu"

_NODE_LABELS = {ZONE: ["a", "b", "c"], "rack": ["1", "2", "3", "4"], "disk": ["ssd", "hdd"]}
_POD_LABELS = {"app": ["web", "db", "cache"], "track": ["stable", "canary"]}
_TOPOLOGY_KEYS = [ZONE, "rack", HOSTNAME]
_REQUIRED, _PREFERRED = (f"{how}DuringSchedulingIgnoredDuringExecution" for how in ("required", "preferred"))


class Draw:
    def __init__(self, seed: str) -> None:
        self.random = Random(seed)
        # Each scenario leans on a few features, so that its pods meet each other's.
        features = ("selector", "node-affinity", "affinity", "anti-affinity", "spread", "ports", "priority", "shape")
        self._share = {feature: self.random.choice([0.05, 0.05, 0.2, 0.6]) for feature in features}

    def maybe(self, share: float) -> bool:
        return self.random.random() < share

    def some(self, options: Sequence[Any], most: int = 2) -> list[Any]:
        return self.random.sample(options, self.random.randint(1, min(most, len(options))))

    def node_label(self) -> dict[str, str]:
        key = self.random.choice(list(_NODE_LABELS))
        return {key: self.random.choice(_NODE_LABELS[key])}

    def taint(self, key: str) -> Data:
        effect = self.random.choice(["NoSchedule", "NoExecute", "PreferNoSchedule", "PreferNoSchedule"])
        return {"key": key, "value": self.random.choice(["", "yes"]), "effect": effect}

    def node(self, name: str) -> Data:
        random = self.random
        allocatable = {
            "cpu": f"{random.randrange(2000, 12000, 10)}m",
            "memory": f"{random.randrange(4000, 32000)}Mi",
            "ephemeral-storage": f"{random.randrange(5, 40)}Gi",
            "pods": str(random.choice([3, 110, 110, 110, 110])),
        }
        return {
            "name": name,
            "allocatable": allocatable | ({GPU: str(random.randint(1, 4))} if self.maybe(0.4) else {}),
            "labels": {HOSTNAME: name} | self._labels(_NODE_LABELS),
            "taints": [self.taint(key) for key in ("spot", "dedicated") if self.maybe(0.12)],
            "unschedulable": self.maybe(0.05),
        }

    def pod(self, name: str, nodes: Sequence[str], *, largest: int = 3000) -> Data:
        """It may ask for some of `nodes` by name. `largest` is in thousandths of a core."""
        random, labels = self.random, self._labels(_POD_LABELS)
        spec: Data = {"containers": [self._container("main", largest)], "affinity": {}}
        if self._uses("shape"):
            spec |= self._shape(spec["containers"], largest)
        if self._uses("ports"):
            port = {
                "containerPort": 80,
                "hostPort": random.choice([80, 443]),
                "protocol": random.choice(["TCP", "UDP"]),
            }
            address = random.choice([{}, {"hostIP": "127.0.0.1"}, {"hostIP": "127.0.0.2"}])
            spec["containers"][0]["ports"] = [port | address]
        if self._uses("priority") or self.maybe(0.2):
            spec["priorityClassName"] = random.choice(PRIORITY_CLASSES)["name"]
        if self._uses("selector"):
            spec["nodeSelector"] = self.node_label()
        if self._uses("node-affinity"):
            spec["affinity"]["nodeAffinity"] = self._node_affinity(nodes)
        for feature, field in (("affinity", "podAffinity"), ("anti-affinity", "podAntiAffinity")):
            if self._uses(feature):
                spec["affinity"][field] = self._pod_affinity()
        if self._uses("spread"):
            spec["topologySpreadConstraints"] = [self._spread(key) for key in self.some(_TOPOLOGY_KEYS)]
        if self.maybe(0.4):
            spec["tolerations"] = [self._toleration() for _ in range(random.randint(1, 2))]
        if self.maybe(0.06):
            spec["volumes"] = [{"name": "v", "persistentVolumeClaim": {"claimName": random.choice([CLAIM, "absent"])}}]
        return {"name": name, "namespace": NAMESPACES[self.maybe(0.2)], "labels": labels, "spec": spec}

    def _uses(self, feature: str) -> bool:
        return self.maybe(self._share[feature])

    def _labels(self, options: dict[str, list[str]]) -> dict[str, str]:
        return {key: self.random.choice(values) for key, values in options.items() if self.maybe(0.9)}

    def _container(self, name: str, largest: int) -> Data:
        random = self.random
        wishes = (
            (0.85, "cpu", f"{random.randrange(0, largest, 50)}m"),
            (0.85, "memory", f"{random.randrange(0, 2 * largest, 50)}Mi"),
            (0.1, "ephemeral-storage", f"{random.randint(1, 12)}Gi"),
            (0.08, GPU, str(random.randint(1, 2))),
        )
        amounts = {resource: amount for share, resource, amount in wishes if self.maybe(share)}
        field = "limits" if GPU in amounts or self.maybe(0.1) else "requests"
        return {"name": name, "image": "none", "resources": {field: amounts}}

    def _shape(self, containers: list[Data], largest: int) -> Data:
        starting = [
            self._container(f"init-{index}", largest // 2) | ({"restartPolicy": "Always"} if self.maybe(0.4) else {})
            for index in range(self.random.randint(0, 3))
        ]
        more = [self._container("second", largest // 3)] if self.maybe(0.5) else []
        sandbox = {"runtimeClassName": RUNTIME_CLASS, "overhead": OVERHEAD} if self.maybe(0.3) else {}
        return {"containers": containers + more, "initContainers": starting} | sandbox

    def _toleration(self) -> Data:
        key = self.random.choice(["spot", "dedicated", "node.kubernetes.io/unschedulable"])
        options: list[Data] = [{"operator": "Exists"}, {"key": key, "operator": "Exists"}, {"key": key, "value": "yes"}]
        effect = self.random.choice(["", "", "NoSchedule", "PreferNoSchedule"])
        return self.random.choice(options) | {"effect": effect}

    def _expression(self, labels: dict[str, list[str]]) -> Data:
        key = self.random.choice(list(labels))
        operator = self.random.choice(["In", "In", "NotIn", "Exists", "DoesNotExist", *["Gt", "Lt"] * (key == "rack")])
        most = {"In": 2, "NotIn": 2, "Gt": 1, "Lt": 1}.get(operator)
        return {"key": key, "operator": operator, "values": self.some(labels[key], most) if most else []}

    def _node_term(self, nodes: Sequence[str]) -> Data:
        if self.maybe(0.3):
            operator = self.random.choice(["In", "In", "NotIn"])
            fields = [{"key": "metadata.name", "operator": operator, "values": [name]} for name in self.some(nodes)]
            return {"matchFields": fields}
        return {"matchExpressions": [self._expression(_NODE_LABELS) for _ in range(self.random.choice([1, 1, 2]))]}

    def _node_affinity(self, nodes: Sequence[str]) -> Data:
        terms = [self._node_term(nodes) for _ in range(self.random.randint(1, 3))]
        required = self.random.randint(0, len(terms))
        preferred = [{"weight": self.random.randint(1, 100), "preference": term} for term in terms[required:]]
        return {_PREFERRED: preferred} | ({_REQUIRED: {"nodeSelectorTerms": terms[:required]}} if required else {})

    def _selector(self) -> Data:
        if self.maybe(0.1):
            return {"labelSelector": {}} if self.maybe(0.5) else {}
        if self.maybe(0.3):
            return {"labelSelector": {"matchExpressions": [self._expression(_POD_LABELS)]}}
        return {"labelSelector": {"matchLabels": {"app": self.random.choice(_POD_LABELS["app"])}}}

    def _pod_term(self) -> Data:
        term = {"topologyKey": self.random.choice(_TOPOLOGY_KEYS)} | self._selector()
        if self.maybe(0.15):
            term["namespaces"] = self.some(NAMESPACES)
        if self.maybe(0.15):
            named = {"matchLabels": {"kubernetes.io/metadata.name": self.random.choice(NAMESPACES)}}
            term["namespaceSelector"] = self.random.choice([{}, named])
        return term

    def _pod_affinity(self) -> Data:
        terms = [self._pod_term() for _ in range(self.random.choice([1, 1, 2, 3]))]
        required = self.random.randint(0, len(terms))
        preferred = [{"weight": self.random.randint(1, 100), "podAffinityTerm": term} for term in terms[required:]]
        return {_REQUIRED: terms[:required], _PREFERRED: preferred}

    def _spread(self, key: str) -> Data:
        hard = self.maybe(0.5)
        constraint: Data = self._selector() | {
            "topologyKey": key,
            "maxSkew": self.random.choice([1, 1, 2, 3]),
            "whenUnsatisfiable": "DoNotSchedule" if hard else "ScheduleAnyway",
            "nodeAffinityPolicy": self.random.choice(["Honor", "Honor", "Ignore"]),
            "nodeTaintsPolicy": self.random.choice(["Honor", "Ignore", "Ignore"]),
        }
        if hard and self.maybe(0.2):
            constraint["minDomains"] = self.random.randint(2, 5)
        if "matchLabels" in constraint.get("labelSelector", ()) and self.maybe(0.25):
            constraint["matchLabelKeys"] = ["track"]
        return constraint
