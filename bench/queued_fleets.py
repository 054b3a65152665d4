"""Small random fleets whose queues are too small for their jobs. No cause is planted: features are drawn one by one.

Arrivals and run times are written out, so the scenario's own seed changes only latencies and the order of ties.
"""

import copy
from random import Random
from typing import Any

from towtank.clusters.kube.objects.kinds import HOSTNAME

Data = dict[str, Any]

GPU, GROUP = "nvidia.com/gpu", "kueue.x-k8s.io"
_CPUS_PER_GPU = 8
_TOPOLOGY, _CAPACITY, _DISPATCH = "racks", "capacity", "dispatch"


def draw_fleet(seed: int) -> Data:
    """A scenario, as its file would hold it."""
    return _Fleet(seed).scenario()


class _Fleet:
    def __init__(self, seed: int) -> None:
        self.seed, self.random = seed, Random(seed)
        random, maybe = self.random, self.maybe
        self.workers = random.choice([0, 0, 0, 0, 1, 2])
        # Shorthand has no trees of cohorts, weights, topologies, checks or stop policies.
        self.is_shorthand = maybe(0.3)
        self.version = random.choice(["v1beta2", "v1beta2", "v1beta1"])
        self.has_topology = not self.is_shorthand and maybe(0.25)
        self.autoscales = not self.has_topology and maybe(0.15)
        self.provisions = self.autoscales and not self.is_shorthand and maybe(0.5)
        self.teams = [f"team-{letter}" for letter in "abcd"[: random.choice([1, 2, 2, 3, 3, 4])]]
        self.shares = len(self.teams) > 1 and maybe(0.75)
        self.is_fair = self.shares and maybe(0.35)
        self.by_usage = not self.is_shorthand and maybe(0.1)
        self.resources = random.choice([[GPU], ["cpu", GPU]])
        self.node_size = random.choice([4, 8])
        flavors = random.choice([["h100"], ["h100"], ["h100", "a100"]])
        self.nodes = {name: random.randint(2, 5 - len(flavors) - (self.workers > 1)) for name in flavors}
        # The quotas add up to this much of the nodes.
        self.promised = random.choice([0.5, 0.75, 1, 1, 1, 1.5])
        self.cohorts: dict[str, str] = {"all": ""} if self.shares else {}
        if self.shares and not self.is_shorthand and maybe(0.5):
            self.cohorts |= {"research": "all", "product": "all"}
        self.parts = {name: random.uniform(1, 3) for name in self.teams}
        if self.shares and not self.is_shorthand and maybe(0.3):
            self.parts["all"] = random.uniform(1, 3)
        self.queues = [self.queue(team) for team in self.teams]
        self.local_queues = [(team, name) for team in self.teams for name in ("main", "batch")[: 1 + self.by_usage]]

    def maybe(self, chance: float) -> bool:
        return self.random.random() < chance

    def quota_of(self, owner: str, flavor: str) -> int:
        whole = self.promised * self.nodes[flavor] * self.node_size
        return max(1, round(whole * self.parts[owner] / sum(self.parts.values())))

    def limits(self, owner: str, chance: float) -> dict[str, Data]:
        """By flavour, the quota and the limits, in GPUs."""
        borrows, lends, drawn = self.maybe(chance), self.maybe(chance), {}
        for flavor in self.nodes:
            quota = self.quota_of(owner, flavor) if owner in self.parts else 0
            drawn[flavor] = {"nominalQuota": quota}
            if borrows:
                drawn[flavor]["borrowingLimit"] = self.random.randint(0, 4)
            if lends:
                drawn[flavor]["lendingLimit"] = self.random.randint(0, quota // 2 if quota else 3)
        return drawn

    def queue(self, team: str) -> Data:
        choice = self.random.choice
        queue: Data = {"name": team, "limits": self.limits(team, 0.3 * self.shares)}
        queue["strategy"] = "StrictFIFO" if self.maybe(0.25) else "BestEffortFIFO"
        if self.shares:
            queue["cohort"] = choice(list(self.cohorts))
        if self.maybe(0.8 if self.is_fair else 0.4):
            others = choice(["Never", "LowerPriority", "Any", "Any"]) if self.shares else "Never"
            own = "Never" if self.by_usage else choice(["Never", "LowerPriority"])
            queue["preemption"] = {"withinClusterQueue": own, "reclaimWithinCohort": others}
        return queue

    def amounts(self, gpus: int) -> Data:
        return {name: gpus * (_CPUS_PER_GPU if name == "cpu" else 1) for name in self.resources}

    def shorthand(self, queue: Data, times: float) -> Data:
        keys = {"nominalQuota": "quota"}
        flavors = [
            {"name": flavor, "nodeLabels": {"gpu": flavor}}
            | {keys.get(key, key): self.amounts(round(times * gpus)) for key, gpus in limits.items()}
            for flavor, limits in queue["limits"].items()
        ]
        local = [f"{team}/{name}" for team, name in self.local_queues if team == queue["name"]]
        return {key: each for key, each in queue.items() if key != "limits"} | {
            "flavors": flavors,
            "localQueues": local,
        }

    def manifest(self, kind: str, name: str, spec: Data, namespace: str = "") -> Data:
        metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
        return {"apiVersion": f"{GROUP}/{self.version}", "kind": kind, "metadata": metadata, "spec": spec}

    def resource_groups(self, limits: dict[str, Data], times: float) -> list[Data]:
        def resources(fields: Data) -> list[Data]:
            return [
                {"name": name} | {key: self.amounts(round(times * gpus))[name] for key, gpus in fields.items()}
                for name in self.resources
            ]

        flavors = [{"name": flavor, "resources": resources(fields)} for flavor, fields in limits.items()]
        return [{"coveredResources": list(self.resources), "flavors": flavors}]

    def weight(self, counts: bool) -> Data:
        return {"fairSharing": {"weight": self.random.choice(["0.5", "2", "4"])}} if counts and self.maybe(0.5) else {}

    def manifests(self, times: float, check: str) -> list[Data]:
        made, topology = [], {"topologyName": _TOPOLOGY} if self.has_topology else {}
        if self.has_topology:
            made.append(
                self.manifest("Topology", _TOPOLOGY, {"levels": [{"nodeLabel": "rack"}, {"nodeLabel": HOSTNAME}]})
            )
        made += [self.manifest("ResourceFlavor", name, {"nodeLabels": {"gpu": name}} | topology) for name in self.nodes]
        for name, parent in self.cohorts.items():
            spec: Data = {"parentName": parent} | self.weight(self.is_fair) if parent else {}
            if parent or name in self.parts:
                spec["resourceGroups"] = self.resource_groups(self.limits(name, 0.3 * bool(parent)), times)
            made.append(self.manifest("Cohort", name, spec))
        for queue in self.queues:
            spec = {"namespaceSelector": {}, "resourceGroups": self.resource_groups(queue["limits"], times)}
            spec |= {"queueingStrategy": queue["strategy"]} | self.weight(self.is_fair)
            if "preemption" in queue:
                spec["preemption"] = queue["preemption"]
            if "cohort" in queue:
                spec["cohort" if self.version == "v1beta1" else "cohortName"] = queue["cohort"]
            if self.by_usage:
                spec["admissionScope"] = {"admissionMode": "UsageBasedAdmissionFairSharing"}
            if check:
                spec["admissionChecksStrategy"] = {"admissionChecks": [{"name": check}]}
            made.append(self.manifest("ClusterQueue", queue["name"], spec))
        for team, name in self.local_queues:
            made.append(self.manifest("LocalQueue", name, {"clusterQueue": team} | self.weight(self.by_usage), team))
        return made

    def check(self, name: str, controller: str, kind: str, config: Data) -> list[Data]:
        spec = {
            "controllerName": f"{GROUP}/{controller}",
            "parameters": {"apiGroup": GROUP, "kind": kind, "name": name},
        }
        return [self.manifest(kind, name, config), self.manifest("AdmissionCheck", name, spec)]

    def configuration(self) -> list[Data]:
        fields: Data = {}
        if self.is_fair:
            fields["fairSharing"] = {"preemptionStrategies": ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]}
        if self.by_usage:
            fields["admissionFairSharing"] = {"usageHalfLifeTime": "10m", "usageSamplingInterval": "1m"}
        if self.maybe(0.25):
            fields["waitForPodsReady"] = {
                "timeout": self.random.choice(["1m", "5m"]),
                "blockAdmission": self.maybe(0.4),
            }
        shipped = {
            "apiVersion": f"config.{GROUP}/v1beta2",
            "kind": "Configuration",
            "integrations": {"frameworks": ["batch/job", "jobset.x-k8s.io/jobset"]},
            "controller": {"groupKindConcurrency": {"Job.batch": 5, f"Workload.{GROUP}": 10}},
        }
        return [shipped | fields] if fields else []

    def node_groups(self) -> list[Data]:
        allocatable = {"cpu": _CPUS_PER_GPU * self.node_size, GPU: self.node_size}
        groups = []
        for flavor, count in self.nodes.items():
            group: Data = {"name": flavor, "count": count, "allocatable": allocatable, "labels": {"gpu": flavor}}
            if self.autoscales:
                scale = {"max": count, "provisioningTime": self.random.choice(["40s", "3m"])}
                groups.append(group | {"count": 0, "autoscale": scale})
            elif self.has_topology:
                for rack, size in (("r1", count - count // 2), ("r2", count // 2)):
                    labels = {"gpu": flavor, "rack": f"{flavor}-{rack}"}
                    groups.append(group | {"name": f"{flavor}-{rack}", "count": size, "labels": labels})
            else:
                groups.append(group)
        return groups

    def cluster(self, name: str, times: float = 1, check: str = "", checks: tuple[Data, ...] = ()) -> Data:
        cluster: Data = {"name": name, "namespaces": self.teams, "manifests": self.configuration()}
        if self.is_shorthand:
            cluster["queues"] = [self.shorthand(queue, times) for queue in self.queues]
        else:
            cluster["manifests"] += [*checks, *self.manifests(times, check)]
        return copy.deepcopy(cluster)

    def target(self, name: str) -> Data:
        config = {"provisioningClassName": "best-effort-atomic-scale-up.autoscaling.x-k8s.io"}
        checks = self.check(_CAPACITY, "provisioning-request", "ProvisioningRequestConfig", config) * self.provisions
        return self.cluster(name, 1, _CAPACITY * self.provisions, tuple(checks)) | {"nodes": self.node_groups()}

    def manager(self, workers: list[str]) -> Data:
        """It has less quota than its workers together, as much, or far more."""
        checks = self.check(_DISPATCH, "multikueue", "MultiKueueConfig", {"clusters": workers})
        return self.cluster("manager", len(workers) * self.random.choice([0.75, 1, 1, 10]), _DISPATCH, tuple(checks))

    def make_a_mistake(self, cluster: Data) -> None:
        """A queue is on hold or selects no namespace, or something that it needs is missing."""
        kind = self.random.choice(["ClusterQueue"] * 3 + ["LocalQueue"] * 3 + ["ResourceFlavor"])
        chosen = self.random.choice([each for each in cluster["manifests"] if each["kind"] == kind])
        if kind != "ResourceFlavor" and self.maybe(0.6):
            chosen["spec"]["stopPolicy"] = self.random.choice(["Hold", "HoldAndDrain"])
        elif kind == "ClusterQueue":
            del chosen["spec"]["namespaceSelector"]
        else:
            cluster["manifests"].remove(chosen)

    def job(self, name: str, team: str, local_queue: str, span: float) -> Data:
        random = self.random
        # Most jobs ask for no more than their queue has, or than its cohort would lend.
        own = max(self.quota_of(team, flavor) for flavor in self.nodes)
        most = min(
            own + random.choice([0, 0, 2]) * self.shares + self.maybe(0.01), self.node_size * min(self.nodes.values())
        )
        gpus = random.choice([each for each in (1, 1, 2, 4, 8) if each <= min(most, self.node_size)])
        pods = random.choice([each for each in (1, 1, 1, 2, 3, 4) if each * gpus <= most])
        job: Data = {"name": name, "namespace": team, "queue": local_queue, "at": round(random.uniform(0, span), 1)}
        job |= {"runFor": random.randint(60, 400), "workloadPriority": random.choice([0, 0, 0, 1, 2])}
        requests = {GPU: gpus} | ({"cpu": gpus * random.choice([2, 4, 8])} if "cpu" in self.resources else {})
        pod: Data = {"requests": requests}
        if len(self.nodes) > 1 and self.maybe(0.2):
            pod["spec"] = {"nodeSelector": {"gpu": max(self.nodes, key=lambda flavor: self.quota_of(team, flavor))}}
        if self.has_topology and self.maybe(0.6):
            pod["annotations"] = {
                f"{GROUP}/podset-{random.choice(['required', 'required', 'preferred'])}-topology": "rack"
            }
        if pods > 1 and self.maybe(0.15):
            job["podSets"] = [{"name": "leader", **pod}, {"name": "worker", "count": pods - 1, **copy.deepcopy(pod)}]
        else:
            job |= {"gang": pods, **pod}
        return job if self.workers else job | {"cluster": "gpus"}

    def scenario(self) -> Data:
        random = self.random
        scenario: Data = {"apiVersion": "towtank/v1", "name": f"fleet-{self.seed}", "until": "1h"}
        names = [f"worker-{letter}" for letter in "ab"[: self.workers]]
        scenario["targets"] = [self.target(name) for name in names or ["gpus"]]
        if names:
            scenario |= {"system": "multikueue", "sources": [self.manager(names)]}
        if not self.is_shorthand and self.maybe(0.12):
            self.make_a_mistake(random.choice(scenario["targets"] + scenario.get("sources", [])))
        # Teams are busy in other proportions than those of their quotas.
        busy, span = [random.uniform(0.1, 1) ** 2 for _ in self.local_queues], random.choice([120, 300, 600])
        queues = random.choices(self.local_queues, busy, k=random.randint(12, 18))
        scenario["workload"] = [self.job(f"job-{index}", *queue, span) for index, queue in enumerate(queues)]
        return scenario
