"""Pods and pod templates: their specs and their statuses."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace
from pydantic import Field

from towtank.clusters.kube.objects import Condition, Labels, PodStatus, PodTemplate, PriorityClass, Resources
from towtank.clusters.kube.objects import pod as pods
from towtank.clusters.kube.objects.pod import DEFAULT_SCHEDULER
from towtank.clusters.kube.objects.resources import SCORING_DEFAULTS, InitContainer, pod_peak, scored_on_node
from towtank.manifests.converter import read_metadata, systems, visible
from towtank.manifests.fields import FieldError, Json, Remarks, Section, present, section, typed, within
from towtank.manifests.names import Name, OptionalName
from towtank.manifests.placement import Placement, show_placement
from towtank.manifests.values import Priority, Quantities, amounts, format_duration, parse_duration, quantities

# How long a pod's containers work. Without it, the pod keeps running.
RUN_FOR, STARTS_IN = "towtank/run-for", "towtank/starts-in"
# What the scheduler's scores count, for a pod that had several containers and is shown with one.
SCORED_REQUESTS = "towtank/scored-requests"
CONTAINERS = ("containers", "initContainers")
# In this order upstream reports what a node is short of.
_FIRST_RESOURCES = ("cpu", "memory", "ephemeral-storage")
# A real API server lets no other class have so high a priority.
SYSTEM_CLASSES = {2_000_000_000: "system-cluster-critical", 2_000_001_000: "system-node-critical"}


class ResourceRequirements(Section):
    unmodelled = frozenset({"claims"})

    requests: Quantities = {}
    limits: Quantities = {}


class Port(Section):
    harmless = frozenset({"name"})

    container_port: int = Field(default=0, ge=0, le=65535)
    host_port: int = Field(default=0, ge=0, le=65535)
    host_ip: str = Field(default="0.0.0.0", alias="hostIP")
    protocol: Literal["TCP", "UDP", "SCTP"] = "TCP"


class Container(Section):
    harmless = frozenset(
        """image command args workingDir env envFrom resizePolicy volumeMounts volumeDevices livenessProbe
        readinessProbe startupProbe lifecycle terminationMessagePath terminationMessagePolicy imagePullPolicy
        securityContext stdin stdinOnce tty restartPolicyRules""".split()  # noqa: SIM905
    )

    name: str = ""
    resources: ResourceRequirements | None = None
    ports: list[Port] = []
    restart_policy: Literal["Always", "OnFailure", "Never"] | None = None

    def requested(self) -> Resources:
        """A limit stands in for a missing request."""
        return amounts(self.resources.limits | self.resources.requests) if self.resources else {}

    def limited(self) -> Resources:
        return amounts(self.resources.limits) if self.resources else {}


class Claim(Section):
    harmless = frozenset({"readOnly"})

    claim_name: Name


class Volume(Section):
    harmless = frozenset("name configMap secret emptyDir hostPath projected downwardAPI nfs image csi gitRepo".split())  # noqa: SIM905
    unmodelled = frozenset(
        """ephemeral awsElasticBlockStore azureDisk azureFile cephfs cinder fc flexVolume flocker gcePersistentDisk
        glusterfs iscsi photonPersistentDisk portworxVolume quobyte rbd scaleIO storageos vsphereVolume""".split()  # noqa: SIM905
    )

    persistent_volume_claim: Claim | None = None


class Gate(Section):
    name: str


class PodSpec(Placement):
    harmless = frozenset(
        """terminationGracePeriodSeconds dnsPolicy dnsConfig automountServiceAccountToken hostPID hostIPC hostUsers
        shareProcessNamespace securityContext imagePullSecrets hostname hostnameOverride subdomain hostAliases
        readinessGates enableServiceLinks setHostnameAsFQDN ephemeralContainers os""".split()  # noqa: SIM905
    )
    unmodelled = frozenset(
        {"activeDeadlineSeconds", "resourceClaims", "resources", "runtimeClassName", "schedulerName"}
    )
    neutral = {"schedulerName": (DEFAULT_SCHEDULER,)}

    containers: list[Container] = []
    init_containers: list[Container] = []
    overhead: Quantities = {}
    host_network: bool = False
    node_name: str = ""
    service_account_name: OptionalName = ""
    # The older spelling.
    service_account: OptionalName = ""
    priority: Priority = 0
    priority_class_name: OptionalName = ""
    preemption_policy: Literal["PreemptLowerPriority", "Never"] = "PreemptLowerPriority"
    restart_policy: Literal["Always", "OnFailure", "Never"] | None = None
    scheduling_gates: list[Gate] = []
    volumes: list[Volume] = []

    def build(self, run_for: float | None, requests: dict[str, str] | None = None) -> pods.PodSpec:
        """`requests` are added to the first container's."""
        first, *others = self.containers or [Container()]
        written = first.resources or ResourceRequirements()
        own = written.model_copy(update={"requests": written.requests | (requests or {})})
        containers = [first.model_copy(update={"resources": own}), *others]

        def starting(of: Callable[[Container], Resources]) -> list[InitContainer]:
            return [InitContainer(of(each), each.restart_policy == "Always") for each in self.init_containers]

        def peak(of: Callable[[Container], Resources]) -> Resources:
            needed = pod_peak([of(each) for each in containers], starting(of), amounts(self.overhead))
            return {name: needed[name] for name in (*_FIRST_RESOURCES, *sorted(needed)) if name in needed}

        ports = [
            (port.host_port or self.host_network * port.container_port, port)
            for container in containers
            for port in container.ports
        ]
        inits = starting(Container.requested)
        on_node: Resources = {}
        if any(each.sidecar for each in inits):
            on_node = scored_on_node([each.requested() for each in containers], inits, amounts(self.overhead))
        return pods.PodSpec(
            requests=peak(Container.requested),
            limits=peak(Container.limited),
            scored_requests=peak(lambda container: {**SCORING_DEFAULTS, **container.requested()}),
            scored_on_node=on_node,
            host_ports=tuple(pods.HostPort(number, port.protocol, port.host_ip) for number, port in ports if number),
            placement=self.placement(),
            service_account=self.service_account_name or self.service_account or "default",
            priority_class=self.priority_class_name,
            priority=self.priority,
            never_preempts=self.preemption_policy == "Never",
            gates=tuple(gate.name for gate in self.scheduling_gates),
            volume_claims=tuple(
                each.persistent_volume_claim.claim_name for each in self.volumes if each.persistent_volume_claim
            ),
            restart_always=self.restart_policy == "Always" if self.restart_policy else run_for is None,
            run_for=run_for,
        )


def annotated(spec: pods.PodSpec, annotations: Labels) -> pods.PodSpec:
    """The spec, with what the systems read from a pod's annotations. Raises FieldError, counted from the metadata."""
    with within("annotations"):
        for system in systems():
            spec = system.annotated(spec, annotations)
    return spec


def read_spec(template: Json, remarks: Remarks | None = None) -> pods.PodSpec:
    """Read the spec of a pod, or of anything else with a pod's `metadata` and `spec`. Raises FieldError."""
    remarks, annotations = remarks or Remarks(), typed(template, dict[str, str], "metadata", "annotations")
    run_for, starts_in = _duration(annotations, RUN_FOR), _duration(annotations, STARTS_IN)
    encoded = msgspec.json.encode(typed(template, Json, "spec"), enc_hook=str)
    spec, found = _read_once(encoded, run_for, strict=remarks.invalid is None)
    remarks.add(found)
    if starts_in:
        spec = msgspec.structs.replace(spec, starts_in=starts_in)
    if SCORED_REQUESTS in annotations:
        spec = _with_scores(spec, annotations[SCORED_REQUESTS])
    with within("metadata"):
        return annotated(spec, annotations)


def _duration(annotations: Labels, key: str) -> float | None:
    try:
        return parse_duration(annotations[key]) if key in annotations else None
    except ValueError as error:
        raise FieldError(["metadata", "annotations", key], str(error)) from None


# A source sends the same spec to each of its targets.
@lru_cache(maxsize=64)
def _read_once(encoded: bytes, run_for: float | None, *, strict: bool) -> tuple[pods.PodSpec, Remarks]:
    written, remarks = msgspec.json.decode(encoded), Remarks(invalid=None if strict else {})
    scheduler = written.pop("schedulerName", "") or DEFAULT_SCHEDULER
    if not isinstance(scheduler, str):
        raise FieldError(["spec", "schedulerName"], "should be one piece of text")
    spec = section({"spec": written}, PodSpec, "spec", remarks=remarks).build(run_for)
    if not written.get("containers"):
        raise FieldError(["spec", "containers"], "Required value")
    for key in CONTAINERS:
        for index, container in enumerate(written.get(key) or ()):
            for needed in ("name", "image"):
                if not container.get(needed) or not isinstance(container[needed], str):
                    raise FieldError(["spec", key, index, needed], "Required value")
    return replace(spec, scheduler_name=scheduler), remarks


def _with_scores(spec: pods.PodSpec, text: str) -> pods.PodSpec:
    amount = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
    try:
        waiting, on_node = msgspec.json.decode(text, type=tuple[dict[str, amount], dict[str, amount]])
    except msgspec.DecodeError as error:
        raise FieldError(["metadata", "annotations", SCORED_REQUESTS], f"{error}; remove it") from None
    on_node = on_node and {**SCORING_DEFAULTS, **on_node}
    return replace(spec, scored_requests={**SCORING_DEFAULTS, **waiting}, scored_on_node=on_node)


def read_template(template: Json, namespace: str, remarks: Remarks) -> PodTemplate:
    """Raises FieldError."""
    meta, spec = read_metadata(template, remarks), read_spec(template, remarks)
    node = str(template["spec"].get("nodeName") or "")
    return PodTemplate(namespace, spec, meta.labels, visible(meta.annotations), node)


def show_template(template: PodTemplate) -> Json:
    annotations = visible(template.annotations) | spec_annotations(template.spec)
    metadata = present(labels=dict(template.labels), annotations=annotations)
    return {"metadata": metadata, "spec": show_spec(template.spec) | present(nodeName=template.node)}


def show_spec(spec: pods.PodSpec) -> Json:
    """The model keeps only the sum of a pod's containers, which shows as one."""
    ports = [
        {"containerPort": each.port, "hostPort": each.port, "protocol": each.protocol, "hostIP": each.address}
        for each in spec.host_ports
    ]
    resources = present(requests=quantities(spec.requests), limits=quantities(spec.limits))
    claims = [
        {"name": f"claim-{index}", "persistentVolumeClaim": {"claimName": claim}}
        for index, claim in enumerate(spec.volume_claims)
    ]
    return {
        "containers": [{"name": "main", "image": "pause", "resources": resources, **present(ports=ports)}],
        "restartPolicy": "Always" if spec.restart_always else "Never",
        "schedulerName": spec.scheduler_name,
        "serviceAccountName": spec.service_account,
        **show_placement(spec.placement),
        **present(
            priorityClassName=spec.priority_class,
            priority=spec.priority,
            preemptionPolicy=spec.never_preempts and "Never",
            schedulingGates=[{"name": gate} for gate in spec.gates],
            volumes=claims,
        ),
    }


def spec_annotations(spec: pods.PodSpec) -> dict[str, str]:
    """What `show_spec` has no field for."""
    annotations = {} if spec.run_for is None else {RUN_FOR: format_duration(spec.run_for)}
    if spec.starts_in:
        annotations[STARTS_IN] = format_duration(spec.starts_in)
    if spec.scored_on_node or spec.scored_requests not in ({}, {**SCORING_DEFAULTS, **spec.requests}):
        annotations[SCORED_REQUESTS] = msgspec.json.encode((spec.scored_requests, spec.scored_on_node)).decode()
    return annotations


def class_for(spec: pods.PodSpec) -> PriorityClass | None:
    """A scenario may give a priority or a preemption policy that a real API server takes only from a class."""
    if spec.priority_class or not (spec.priority or spec.never_preempts) or spec.priority in SYSTEM_CLASSES:
        return None
    name = f"towtank-{spec.priority}".replace("--", "-minus-") + "-never-preempts" * spec.never_preempts
    return PriorityClass(name=name, value=spec.priority, never_preempts=spec.never_preempts)


def prepare_spec(spec: pods.PodSpec, shown: Json) -> None:
    """Changes what `show_spec` gave into what a real API server accepts, once it has the spec's `class_for`."""
    # Admission fills these in from the class, and refuses a pod that states them otherwise.
    for key in ("priority", "preemptionPolicy"):
        shown.pop(key, None)
    own = class_for(spec)
    shown |= present(priorityClassName=own.name if own else spec.priority_class or SYSTEM_CLASSES.get(spec.priority))
    # Summed limits are below the requests if a container had none. What cannot be overcommitted needs an equal limit.
    limits = {name: max(amount, spec.requests.get(name, 0)) for name, amount in spec.limits.items()}
    limits |= {name: amount for name, amount in spec.requests.items() if "/" in name or name.startswith("hugepages-")}
    seconds = "infinity" if spec.run_for is None else f"{spec.run_for:.12g}"
    resources = present(requests=quantities(spec.requests), limits=quantities(limits))
    shown["containers"][0] |= {"image": "busybox", "command": ["sleep", seconds], "resources": resources}


def show_status(status: PodStatus) -> Json:
    conditions = []
    if status.started is not None:
        ready = {"status": "False", "reason": "PodCompleted"} if status.finished else {"status": "True"}
        conditions += [{"type": "Initialized", "status": "True"}]
        conditions += [{"type": name, **ready} for name in ("Ready", "ContainersReady")]
    if (scheduled := status.scheduled) is not None:
        why = present(reason=scheduled.reason, message=scheduled.message)
        conditions.append({"type": "PodScheduled", "status": str(scheduled.status), **why})
    return present(phase=status.phase, conditions=conditions, nominatedNodeName=status.nominated_node)


class _Condition(msgspec.Struct):
    type: str
    status: str
    reason: str = ""
    message: str = ""


class _Status(msgspec.Struct, rename="camel"):
    phase: Literal["", "Pending", "Running", "Succeeded", "Failed", "Unknown"] = ""
    conditions: list[_Condition] = []
    nominated_node_name: str = ""


def read_status(status: Json) -> PodStatus:
    """Raises FieldError."""
    written = typed({"status": status}, _Status, "status")
    found = (each for each in written.conditions if each.type == "PodScheduled")
    scheduled = next((Condition(each.status == "True", each.reason, each.message) for each in found), None)
    return PodStatus(written.phase, scheduled, written.nominated_node_name)
