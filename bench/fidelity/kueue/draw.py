"""Random cases: a tree of queues that is too small for its jobs, and what is done to it. Each is a scenario.

Its manifests are valid for the real Kueue too. A case leans on a few features, so that its jobs meet each other's.
"""

import json
from itertools import product
from random import Random

from bench.fidelity.draw import Data
from bench.fidelity.kueue.manager import TURN, play_manager
from bench.fidelity.kueue.recording import CLUSTER, GROUP, PREFIX
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.systems.kueue.keys import ADMISSION_GATED_BY

PRIORITIES = (0, 1, 2, 3, 4)
GPU = "nvidia.com/gpu"
FINAL_SHARE, INITIAL_SHARE = "LessThanOrEqualToFinalShare", "LessThanInitialShare"
REQUIRED, PREFERRED, UNCONSTRAINED = (
    f"{GROUP}/podset-{how}-topology" for how in ("required", "preferred", "unconstrained")
)
SLICE_LEVEL, SLICE_SIZE = f"{GROUP}/podset-slice-required-topology", f"{GROUP}/podset-slice-size"
POD_SET_GROUP = f"{GROUP}/podset-group-name"
MIN_PARALLELISM, MAX_TIME = f"{GROUP}/job-min-parallelism", f"{GROUP}/max-exec-time-seconds"
# A pod selects one of these zones. The nodes of the second may be lost, and the third has none.
ZONE, SAFE, RISKY, NOWHERE = "zone", "safe", "risky", "nowhere"
ORCHESTRATED = "MultiKueueOrchestratedPreemption"
# These are admission checks.
APPROVAL, CAPACITY = f"{PREFIX}approval", f"{PREFIX}capacity"

_LATE = f"{PREFIX}late"
_NAMESPACES = {f"{PREFIX}red": "red", f"{PREFIX}blue": "blue"}
_STEP, _MOST_JOBS = 1000, 12
# A case with `blockAdmission` has a cluster to itself, so it is long, and its steps follow each other closely.
_BLOCKING_JOBS, _BLOCKING_STEP = 48, 3.5


def kueue_manifest(kind: str, name: str, spec: Data, namespace: str = "") -> Data:
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": f"{GROUP}/v1beta2", "kind": kind, "metadata": metadata, "spec": spec}


# A queue may name these before they exist. No job can have the flavour, and the check is only for that flavour.
LATE_FLAVOR = kueue_manifest("ResourceFlavor", _LATE, {})
LATE_CHECK = kueue_manifest("AdmissionCheck", _LATE, {"controllerName": "example.com/late"})


def copied(data: Data) -> Data:
    copy: Data = json.loads(json.dumps(data))
    return copy


def draw_configuration(seed: str, strategies: tuple[str, ...], *, timers: bool, by_creation: bool = False) -> Data:
    random = Random(seed)
    drawn: Data = {"apiVersion": f"config.{GROUP}/v1beta2", "kind": "Configuration"}
    drawn["integrations"] = {"frameworks": ["batch/job", "jobset.x-k8s.io/jobset"]}
    drawn["controller"] = {"groupKindConcurrency": {"Job.batch": 5, f"Workload.{GROUP}": 10}}
    if strategies:
        drawn["fairSharing"] = {"preemptionStrategies": list(strategies)}
    if timers:
        requeuing = {
            "timestamp": "Creation" if by_creation else "Eviction",
            "backoffLimitCount": random.randint(1, 2),
            "backoffBaseSeconds": random.randint(8, 10),
            "backoffMaxSeconds": random.randint(12, 24),
        }
        drawn["waitForPodsReady"] = {
            "timeout": f"{random.randint(12, 18)}s",
            "recoveryTimeout": f"{random.randint(8, 10)}s",
            "requeuingStrategy": requeuing,
        }
        drawn["admissionFairSharing"] = {
            "usageHalfLifeTime": f"{random.choice([30, 60, 120])}s",
            "usageSamplingInterval": "20s",
            "resourceWeights": {GPU: random.choice([1, 3])},
        }
    return drawn


def draw_case(name: str, configuration: Data, *, changes_racks: bool = False) -> Data:
    """`name` is the seed. With `changes_racks`, it has a topology whose nodes come and go."""
    return _Case(name, configuration, changes_racks).scenario()


class _Case:
    def __init__(self, name: str, configuration: Data, changes_racks: bool) -> None:
        self.name, self.random = name, Random(name)
        self.timed, self.fair = "waitForPodsReady" in configuration, "fairSharing" in configuration
        self.manifests, self.nodes = [configuration], list[Data]()
        # These are the events to come, in order. Each finds its time among the arrivals.
        self.stories: list[list[Data]] = []
        self.queues: list[Data] = []
        self.local_queues: list[Data] = []
        maybe = self.maybe
        self.blocks = blocks = configuration.get("waitForPodsReady", {}).get("blockAdmission", False)
        self.gates = ORCHESTRATED in configuration.get("featureGates", ())
        self.topology = changes_racks or (not self.timed and maybe(0.2 if self.fair or self.gates else 0.7))
        self.by_usage = "admissionFairSharing" in configuration and maybe(0.42)
        # A job on a lost node would end at another time than the stand-ins think, so those cases delete their jobs.
        self.loses_nodes = changes_racks or maybe(0.4 * (self.timed and not self.by_usage))
        self.deletes = self.timed or self.loses_nodes
        self.shares = {
            "pod sets": 0.35 * maybe(0.35),
            "partial": 0.5 * maybe(0.3),
            "completions": 0.7 * (not self.deletes and maybe(0.3 if self.topology else 0.7)),
            "pinned": 0.3 * maybe(0.25),
            "stuck": 0.8 if blocks else 0.35 * (self.timed and not self.by_usage),
            "time limit": 0.25 * (self.timed and maybe(0.6)),
        }
        self.add_flavors()
        self.add_tree()
        self.add_local_queues()
        for story, chance in (
            (self.stop_a_queue, 0.35),
            (self.select_namespaces, 0.4),
            (self.leave_something_out, 0.3),
            # While a job of a queue that admits by usage waits for a check, Kueue samples its usage without rest.
            (self.add_provisioning, 0.85 * (self.timed and not self.by_usage and not blocks)),
            (self.add_check, 0.55 * (not self.timed)),
            (self.change_quota, 0.15),
        ):
            if maybe(chance * (0.4 if self.by_usage or self.topology or self.gates or blocks else 1)):
                story()

    def maybe(self, chance: float) -> bool:
        return self.random.random() < chance

    def add(self, kind: str, name: str, spec: Data, namespace: str = "") -> Data:
        self.manifests.append(kueue_manifest(kind, name, spec, namespace))
        return self.manifests[-1]

    def add_flavors(self) -> None:
        random = self.random
        layouts = [[[GPU]], [[GPU]], [["cpu", GPU]]] + ([] if self.topology else [[[GPU], ["cpu"]]])
        # Each resource group has its resources, the node label that tells its flavours apart, and those flavours.
        self.groups: list[tuple[list[str], str, list[str]]] = []
        for resources, label in zip(random.choice(layouts), ("pool", "size"), strict=False):
            many = random.choice(
                [1, 1, 1, 1 if self.by_usage else 2]
                if self.topology or self.timed or self.gates
                else [1, 1, 2, 2, 2, 3]
            )
            self.groups.append((resources, label, [f"{PREFIX}{label}{index}" for index in range(many)]))
        self.resources = [resource for resources, _, _ in self.groups for resource in resources]
        self.levels = random.choice([["block", "rack", HOSTNAME]] * 2 + [["rack", HOSTNAME]] * 2 + [["block", "rack"]])
        if self.topology:
            self.add("Topology", f"{PREFIX}site", {"levels": [{"nodeLabel": level} for level in self.levels]})
        self.tainted = False
        for _, label, flavors in self.groups:
            for index, flavor in enumerate(flavors):
                spec: Data = {"nodeLabels": {label: flavor}}
                if self.topology:
                    spec["topologyName"] = f"{PREFIX}site"
                elif index and self.maybe(0.15):
                    self.tainted, spec["nodeTaints"] = True, [{"key": "spot", "effect": "NoSchedule"}]
                self.add("ResourceFlavor", flavor, spec)
        (self.add_racks if self.topology else self.add_large_nodes)()

    def add_large_nodes(self) -> None:
        """Quota alone decides, since every pod finds room."""
        zones = [SAFE, RISKY] if self.loses_nodes else [SAFE]
        for zone, *flavors in product(zones, *(flavors for _, _, flavors in self.groups)):
            labels = {ZONE: zone} | {label: flavor for (_, label, _), flavor in zip(self.groups, flavors, strict=True)}
            self.nodes.append(
                {"name": f"{PREFIX}n{len(self.nodes)}", "labels": labels, "allocatable": {"cpu": 500, GPU: 500}}
            )
        if self.loses_nodes:
            self.stories.append(
                [{"removeNodes": [node["name"] for node in self.nodes if node["labels"][ZONE] == RISKY]}]
            )

    def add_racks(self) -> None:
        random, flavors = self.random, self.groups[0][2]
        for flavor in flavors:
            racks = [(block, rack) for block in range(2) for rack in range(random.randint(1, 3 - len(flavors) + 1))]
            for block, rack in racks:
                for _ in range(random.randint(1, 3 - len(flavors) + 1)):
                    labels = {"pool": flavor, "block": f"b{block}", "rack": f"r{block}{rack}"}
                    gpus = random.choice([1, 2, 2, 3, 3, 4])
                    node = {"labels": labels, "allocatable": {"cpu": 2 * gpus + random.randint(0, 2), GPU: gpus}}
                    if self.maybe(0.1):
                        node["running"] = [{"name": "agent", "requests": {GPU: 1}}]
                    self.nodes.append(node)
        # The order of the names says nothing about the racks.
        random.shuffle(self.nodes)
        self.nodes = [{"name": f"{PREFIX}n{index}"} | node for index, node in enumerate(self.nodes)]
        if self.loses_nodes and "running" not in self.nodes[-1]:
            self.stories.append([{"addNodes": [self.nodes.pop()]}])
        if self.loses_nodes and HOSTNAME in self.levels:
            self.stories += [[{"removeNodes": [node["name"]]}] for node in self.nodes[:3] if "running" not in node]

    def add_tree(self) -> None:
        random = self.random
        parents: dict[str, str] = {}
        if not (alone := self.maybe((0.7 if self.by_usage else 0.15) * (not self.fair))):
            parents[f"{PREFIX}root"] = ""
            for index in range(random.choice([0, 1, 2, 2, 3])):
                parents[f"{PREFIX}branch{index}"] = random.choice([f"{PREFIX}root", *parents])
        count = 1 if alone else 2 if self.timed or self.gates else random.randint(2, 4)
        # This is about what the tree has of each flavour. With a topology, it is more often the nodes that run out.
        self.capacity = (
            random.choice([16, 30, 40]) if self.topology else random.randint(7, 12) / len(self.groups[0][2]) ** 0.5
        )
        owners = [name for name in parents if self.maybe(0.5)]
        each = self.capacity / (count + len(owners))
        for name, parent in parents.items():
            spec: Data = {"parentName": parent} if parent else {}
            if name in owners or (parent and self.maybe(0.5)):
                spec["resourceGroups"] = self.quotas(each * (name in owners), limits=0.4 * bool(parent))
            if spec or self.maybe(0.5):
                self.add("Cohort", name, spec | self.weight(self.fair))
        homes = list(parents)[::-1]
        for index in range(count):
            spec = {"namespaceSelector": {}, "resourceGroups": self.quotas(each, limits=0.2 * (not alone))}
            if homes:
                spec["cohortName"] = homes[index] if index < len(homes) and self.maybe(0.7) else random.choice(homes)
            self.queues.append(
                self.add("ClusterQueue", f"{PREFIX}q{index}", spec | self.policies() | self.weight(self.fair))
            )

    def quotas(self, mean: float, limits: float) -> list[Data]:
        def quota(resource: str) -> Data:
            spread = 0.1 if self.by_usage else 0.7
            nominal = round(mean * self.random.uniform(1 - spread, 1 + spread) * (1.5 if resource == "cpu" else 1))
            drawn = {"name": resource, "nominalQuota": nominal}
            if self.maybe(limits):
                drawn["borrowingLimit"] = self.random.randint(0, 5)
            if self.maybe(limits):
                drawn["lendingLimit"] = self.random.randint(0, nominal)
            return drawn

        return [
            {
                "coveredResources": resources,
                "flavors": [
                    {"name": flavor, "resources": [quota(resource) for resource in resources]}
                    for flavor in (self.random.sample(flavors, len(flavors)) if self.maybe(0.3) else flavors)
                ],
            }
            for resources, _, flavors in self.groups
        ]

    def weight(self, counts: bool) -> Data:
        return (
            {"fairSharing": {"weight": self.random.choice(["0", "0.5", "2", "2", "3"])}}
            if counts and self.maybe(0.4)
            else {}
        )

    def policies(self) -> Data:
        choice = self.random.choice
        several = any(len(flavors) > 1 for _, _, flavors in self.groups)
        # A blocked head of a strict queue goes round its flavours without rest, and gets whichever it happens to be at.
        spec: Data = {"queueingStrategy": "StrictFIFO"} if not several and self.maybe(0.15) else {}
        if self.maybe(0.3 if self.by_usage else 1 if self.gates else 0.9 if self.fair else 0.7):
            own = choice(["Never", "LowerPriority", "LowerPriority", "LowerOrNewerEqualPriority"][self.gates :])
            others = choice(
                ["Any", "Any", "Any", "LowerPriority"] if self.fair else ["Never", "LowerPriority", "Any", "Any"]
            )
            spec["preemption"] = {"withinClusterQueue": own, "reclaimWithinCohort": others}
            if others != "Never" and not self.fair and self.maybe(0.4):
                threshold = {"maxPriorityThreshold": choice(PRIORITIES[:3])} if self.maybe(0.5) else {}
                spec["preemption"]["borrowWithinCohort"] = {"policy": "LowerPriority"} | threshold
        if several and self.maybe(0.8):
            stop, go_on = "MayStopSearch", "TryNextFlavor"
            borrow, preempt = choice([(go_on, go_on), (go_on, go_on), (go_on, stop), (stop, stop)])
            spec["flavorFungibility"] = {"whenCanBorrow": borrow, "whenCanPreempt": preempt}
            if borrow == preempt == go_on and self.maybe(0.7):
                spec["flavorFungibility"]["preference"] = choice(
                    ["BorrowingOverPreemption", *["PreemptionOverBorrowing"] * 2]
                )
        if self.by_usage:
            spec["admissionScope"] = {"admissionMode": "UsageBasedAdmissionFairSharing"}
        return spec

    def add_local_queues(self) -> None:
        for name, team in _NAMESPACES.items():
            self.manifests.insert(1, _namespace(name, team))
        for queue in self.queues:
            for _ in range(4 - len(self.queues) if self.by_usage else 1):
                name = "default" if not self.local_queues and self.maybe(0.25) else f"lq{len(self.local_queues)}"
                spec = {"clusterQueue": queue["metadata"]["name"]} | self.weight(self.by_usage)
                self.local_queues.append(self.add("LocalQueue", name, spec, self.random.choice(list(_NAMESPACES))))

    def stop_a_queue(self) -> None:
        queue = self.random.choice(self.random.choice([self.queues, self.local_queues]))
        # While `default` is stopped, jobs run outside Kueue, and the stand-ins would not count them on their nodes.
        if self.topology and queue["metadata"]["name"] == "default":
            return
        policy = self.random.choice(["Hold", "HoldAndDrain"])
        stop: Data = {"change": (queue, {"stopPolicy": policy})}
        resume: Data = {"change": (queue, {"stopPolicy": "None"})}
        if policy == "HoldAndDrain":
            # Drained jobs come back by one write each, which races with the scheduler. So meanwhile it can take none.
            name = queue["spec"].get("clusterQueue", queue["metadata"]["name"])
            (home,) = (each for each in self.queues if each["metadata"]["name"] == name)
            closed = [resume | {"closed": True}] if home is queue else [{"change": (home, {}), "closed": True}, resume]
            resume = {"together": [*closed, {"change": (home, {})}]}
        self.stories.append([stop, resume])

    def select_namespaces(self) -> None:
        queue, (name, team) = self.random.choice(self.queues), self.random.choice(list(_NAMESPACES.items()))
        (other,) = (each for each in _NAMESPACES if each != name)
        self.local_queues.append(self.add("LocalQueue", "guest", {"clusterQueue": queue["metadata"]["name"]}, other))
        # It may be named twice as often as the others.
        self.local_queues += self.local_queues[-1:] * self.maybe(0.5)
        expression = {"key": "team", "operator": "NotIn", "values": [_NAMESPACES[other]]}
        queue["spec"]["namespaceSelector"] = self.random.choice(
            [{"matchLabels": {"team": team}}, {"matchExpressions": [expression]}]
        )
        if self.maybe(0.15):
            del queue["spec"]["namespaceSelector"]
            self.stories.append([{"change": (queue, {"namespaceSelector": {}})}])
        else:
            self.stories.append([{"apply": [_namespace(other, team)]}])

    def leave_something_out(self) -> None:
        """The queue is inactive until the flavour or the check that it names is there."""
        queue = self.random.choice(self.queues)
        absent = LATE_FLAVOR
        unused = {"name": _LATE, "resources": [{"name": "example.com/licence", "nominalQuota": 1}]}
        queue["spec"]["resourceGroups"].append({"coveredResources": ["example.com/licence"], "flavors": [unused]})
        if self.maybe(0.5):
            self.manifests.insert(1, absent)
            absent = LATE_CHECK
            _require(queue, {"name": _LATE, "onFlavors": [_LATE]})
        self.stories.append([{"apply": [absent]}])

    def add_check(self) -> None:
        """Its controller never answers, so a job on which it applies holds quota and does not run."""
        self.add("AdmissionCheck", APPROVAL, {"controllerName": "example.com/approval"})
        queue, flavors = self.random.choice(self.queues), self.groups[0][2]
        only = {"onFlavors": [self.random.choice(flavors)]} if len(flavors) > 1 else {}
        others = queue["spec"].get("admissionChecksStrategy", {}).get("admissionChecks", [])
        required, lifted = (
            {"admissionChecksStrategy": {"admissionChecks": checks} if checks else None}
            for checks in ([*others, {"name": APPROVAL} | only], others)
        )
        story = [{"change": (queue, required)}, {"change": (queue, lifted)}]
        if self.maybe(0.7):
            queue["spec"] |= story.pop(0)["change"][1]
        self.stories.append(story)

    def add_provisioning(self) -> None:
        """A request succeeds if its pods have nodes. Otherwise it fails, or waits for ever."""
        backoff = self.random.randint(7, 10)
        retries = {
            "backoffLimitCount": self.random.randint(0, 2),
            "backoffBaseSeconds": backoff,
            "backoffMaxSeconds": 16,
        }
        spec = {"provisioningClassName": "check-capacity.autoscaling.x-k8s.io", "retryStrategy": retries}
        self.add(
            "ProvisioningRequestConfig",
            CAPACITY,
            spec | ({"parameters": {"noRetry": "true"}} if self.maybe(0.8) else {}),
        )
        parameters = {"apiGroup": GROUP, "kind": "ProvisioningRequestConfig", "name": CAPACITY}
        self.add(
            "AdmissionCheck", CAPACITY, {"controllerName": f"{GROUP}/provisioning-request", "parameters": parameters}
        )
        _require(self.random.choice(self.queues), {"name": CAPACITY})

    def change_quota(self) -> None:
        queue = self.random.choice(self.queues)
        groups = self.quotas(self.capacity / 2, limits=0) + queue["spec"]["resourceGroups"][len(self.groups) :]
        self.stories.append([{"change": (queue, {"resourceGroups": groups})}])

    def pods(self, most: int) -> Data:
        """One pod set. Its `count` is a Job's `gang`."""
        random = self.random
        # Where a topology's lowest level is not the node, only such pods are sure to fit the nodes of their domain.
        gpus = 1 if self.topology and HOSTNAME not in self.levels else random.choice([1, 1, 1, 2])
        requests = {GPU: gpus} | ({"cpu": random.randint(1, 2)} if "cpu" in self.resources else {})
        # The order of a queue shows best among jobs that would all fit in each other's place.
        least = 0.9 if self.by_usage else 0.3
        pods: Data = {"count": max(1, round(random.uniform(least, 1) * most / gpus)), "requests": requests, "spec": {}}
        selector = {}
        if self.timed:
            selector[ZONE] = (
                NOWHERE if self.maybe(self.shares["stuck"]) else RISKY if self.loses_nodes and self.maybe(0.2) else SAFE
            )
        if self.maybe(self.shares["pinned"]):
            selector["pool"] = random.choice(self.groups[0][2])
        if selector:
            pods["spec"]["nodeSelector"] = selector
        if self.tainted and self.maybe(0.6):
            pods["spec"]["tolerations"] = [{"key": "spot", "operator": "Exists"}]
        if self.topology:
            pods["annotations"] = self.topology_request(pods)
        return {key: value for key, value in pods.items() if value}

    def topology_request(self, pods: Data) -> Data:
        random = self.random
        place = random.randrange(len(self.levels) - self.maybe(0.7))
        how = random.choice([REQUIRED, PREFERRED, UNCONSTRAINED] * 2 + [None])
        request = {} if how is None else {how: "true" if how == UNCONSTRAINED else self.levels[place]}
        if self.maybe(0.35):
            size = random.choice([2, 2, 3])
            pods["count"] = size * random.randint(1, 4 - size)
            request |= {SLICE_LEVEL: random.choice([*self.levels[place:], self.levels[-1]]), SLICE_SIZE: str(size)}
        return request

    def job(self, index: int) -> Data:
        random, shares = self.random, self.shares
        queue = random.choice(self.local_queues)["metadata"]
        job = {"name": f"j{index}", "cluster": CLUSTER, "namespace": queue["namespace"], "queue": queue["name"]}
        job["workloadPriority"] = random.choice(PRIORITIES)
        if self.gates and self.maybe(0.7):
            # A gate bears only on a job that would preempt, so later jobs tend to matter more.
            job["workloadPriority"] = min(index // 2, max(PRIORITIES))
        if self.topology:
            most = random.choice([5, 8])
        else:
            # Only a job that has room is held up by `blockAdmission`.
            part = 0.25 if self.blocks else 0.4 if self.by_usage else random.choice([0.35, 0.7])
            most = max(2, round(self.capacity * part))
        if self.maybe(shares["pod sets"]):
            job["podSets"] = [
                {"name": each} | self.pods(max(2, most - 2)) for each in ("a", "b", "c")[: random.choice([2, 2, 3])]
            ]
            if self.topology and self.maybe(0.3):
                # A leader and its workers share one domain.
                together = {random.choice([REQUIRED, PREFERRED]): random.choice(self.levels), POD_SET_GROUP: "all"}
                job["podSets"][0] |= {"count": 1, "annotations": together}
                job["podSets"][1]["annotations"] = together
            for each in () if self.deletes else job["podSets"]:
                each["runFor"] = self.run_time()
            return job
        pods = self.pods(most)
        size = job["gang"] = pods.pop("count")
        if queue["name"] == "default":
            del job["queue"]
        if size > 1 and SLICE_SIZE not in pods.get("annotations", ()) and self.maybe(shares["partial"]):
            size = job["gang"] = size + random.randint(0, 2)
            job["jobAnnotations"] = {MIN_PARALLELISM: str(random.randint(1, size - 1))}
        if size > 1 and self.maybe(shares["completions"]):
            job["completions"] = size + random.randint(1, (size + 2) // 3)
        if not self.deletes:
            job["runFor"] = self.run_time() // (2 if "completions" in job else 1)
        if self.gates and self.maybe(0.8):
            job["jobAnnotations"] = job.get("jobAnnotations", {}) | {ADMISSION_GATED_BY: "example.com/manager"}
        if self.maybe(shares["time limit"]):
            job["jobLabels"] = {MAX_TIME: str(random.randint(8, 25))}
        return job | pods

    def run_time(self) -> int:
        return self.random.randint(3 * _STEP, 11 * _STEP) * (2 if self.gates else 1)

    def lifetime(self, job: Data, index: int) -> float | None:
        """The job is deleted this many arrivals after its own, if at all."""
        if self.blocks:
            # Most jobs that block the others go after the next arrival. The rest stay until they time out.
            return 1.5 if NOWHERE in str(job) and self.maybe(0.93) else self.random.uniform(2, 5)
        if self.maybe((0.9 if index < 8 else 0.2) if self.deletes else 0.05):
            return self.random.uniform(4, 8) + 2 * self.by_usage
        return None

    def scenario(self) -> Data:
        random = self.random
        jobs = [self.job(index) for index in range(_BLOCKING_JOBS if self.blocks else random.randint(10, _MOST_JOBS))]
        # Each action has a place among the arrivals. No story keeps a queue shut for most of a long case.
        placed: list[tuple[float, Data]] = list(enumerate(jobs))
        for story in self.stories:
            placed += zip(sorted(random.uniform(1, min(len(jobs), _MOST_JOBS) - 2) for _ in story), story, strict=True)
        for index, job in enumerate(jobs):
            if (lifetime := self.lifetime(job, index)) is not None:
                reference = {"kind": "Job", "name": job["name"], "namespace": job["namespace"]}
                placed.append((index + lifetime, {"delete": reference}))
            if self.gates and index > 2 and self.maybe(0.6):
                turn = {"kind": "Namespace", "name": f"{PREFIX}red", "annotations": {TURN: str(index)}}
                placed.append((index + 0.5, {"patch": turn}))
        manifests = [copied(each) for each in self.manifests]
        workload, events, step = [], [], _BLOCKING_STEP if self.blocks else 5 if self.timed else _STEP
        actions = [
            part for _, each in sorted(placed, key=lambda each: each[0]) for part in each.get("together", [each])
        ]
        for index, action in enumerate(actions, start=1):
            if "change" in action:
                queue, fields = action["change"]
                queue["spec"] = {key: value for key, value in (queue["spec"] | fields).items() if value is not None}
                applied = copied(queue)
                if action.get("closed"):
                    applied["spec"].pop("namespaceSelector", None)
                action = {"apply": [applied]}
            if "name" in action:
                workload.append({"name": action["name"], "at": index * step} | action)
            else:
                events.append({"at": index * step, "cluster": CLUSTER} | action)
        return {
            "apiVersion": "towtank/v1",
            "name": self.name,
            "until": (len(actions) + (1 if self.deletes else 2)) * step,
            # The stand-in for the autoscaler answers at once.
            **({"settings": {"autoscaler-scan": "100ms"}} if CAPACITY in str(manifests) else {}),
            **({"controllers": [{"use": f"{play_manager.__module__}:{play_manager.__name__}"}]} if self.gates else {}),
            "targets": [{"name": CLUSTER, "nodes": self.nodes, "manifests": manifests}],
            "workload": workload,
            "events": events,
        }


def _namespace(name: str, team: str) -> Data:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"team": team}}}


def _require(queue: Data, check: Data) -> None:
    queue["spec"].setdefault("admissionChecksStrategy", {"admissionChecks": []})["admissionChecks"].append(check)
