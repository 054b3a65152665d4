"""Pods, reduced to what affects scheduling."""

from collections.abc import Iterable

from msgspec import field

from towtank.clusters.kube.objects.meta import Labels, Object, Resources, Value
from towtank.clusters.kube.objects.selectors import LabelSelector, NodeTerm, Taint, Toleration, tolerated

DEFAULT_SCHEDULER = "default-scheduler"

UNSCHEDULABLE = "Unschedulable"
SCHEDULER_ERROR = "SchedulerError"
SCHEDULING_GATED = "SchedulingGated"


class PodTerm(Value, frozen=True):
    """One term of a pod affinity or anti-affinity. With no selector it matches no pod."""

    topology_key: str
    selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    # Zero for a required term.
    weight: int = 0


class SpreadConstraint(Value, frozen=True):
    topology_key: str
    max_skew: int
    # DoNotSchedule, not ScheduleAnyway.
    required: bool
    selector: LabelSelector | None = None
    min_domains: int = 0
    match_label_keys: tuple[str, ...] = ()
    ignore_node_affinity: bool = False
    honor_taints: bool = False


class Placement(Value, frozen=True):
    """The constraints on where a pod may go, other than the room that it needs."""

    node_selector: Labels = {}
    required_nodes: tuple[NodeTerm, ...] = ()
    preferred_nodes: tuple[NodeTerm, ...] = ()
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    spread: tuple[SpreadConstraint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()

    def selects(self, name: str, labels: Labels) -> bool:
        """Whether the node selector and the required node affinity both accept a node."""
        for key, value in self.node_selector.items():
            if labels.get(key) != value:
                return False
        return not self.required_nodes or any(term.matches(name, labels) for term in self.required_nodes)

    def untolerated(
        self, taints: Iterable[Taint], effects: tuple[str, ...] = ("NoSchedule", "NoExecute")
    ) -> Taint | None:
        for taint in taints:
            if taint.effect in effects and not tolerated(taint, self.tolerations):
                return taint
        return None


class HostPort(Value, frozen=True):
    port: int
    protocol: str
    address: str


class PodSpec(Value, frozen=True):
    # Containers are summed once, by `resources`, and not kept.
    requests: Resources = {}
    limits: Resources = {}
    # What scoring counts: a container that asks for no CPU or memory still weighs something.
    scored_requests: Resources = {}
    # What scoring counts once the pod is on a node, where that differs: with sidecars.
    scored_on_node: Resources = {}
    host_ports: tuple[HostPort, ...] = ()
    placement: Placement = Placement()
    # Constraints on which cluster may take the pod, parsed from an annotation. Result folders have the older name.
    cluster_placement: Placement | None = field(default=None, name="proxy_placement")
    scheduler_name: str = DEFAULT_SCHEDULER
    service_account: str = "default"
    priority_class: str = ""
    # Admission fills these two from the class. A number with no class means the same in every cluster.
    priority: int = 0
    never_preempts: bool = False
    gates: tuple[str, ...] = ()
    volume_claims: tuple[str, ...] = ()
    restart_always: bool = True
    # Stands in for the containers' work. None runs for good.
    run_for: float | None = None
    # From its binding until its containers start, as for pulling an image. This adds to the cluster's own time.
    starts_in: float = 0.0


class Condition(Value, frozen=True):
    """PodScheduled, the one condition that is modelled."""

    status: bool
    reason: str = ""
    message: str = ""


class PodStatus(Value, frozen=True):
    phase: str = ""
    scheduled: Condition | None = None
    nominated_node: str = ""
    started: float | None = None

    @property
    def reason(self) -> str:
        return self.scheduled.reason if self.scheduled else ""

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


class PodTemplate(Value, frozen=True):
    namespace: str
    spec: PodSpec
    labels: Labels = {}
    annotations: Labels = {}
    # A pod that names its node is never scheduled.
    node: str = ""

    def named(self, name: str) -> "Pod":
        return Pod(
            name=name,
            namespace=self.namespace,
            labels=self.labels,
            annotations=self.annotations,
            spec=self.spec,
            node=self.node,
        )


class Pod(Object, frozen=True, kw_only=True):
    spec: PodSpec = PodSpec()
    node: str = ""
    status: PodStatus = PodStatus()
