"""A pod as a scenario describes it, and the template that the model gets."""

import re
from collections.abc import Callable
from typing import Literal, Self

from msgspec.structs import replace
from pydantic import Field, ValidationError, model_validator

from towtank.clusters.kube.objects import PodTemplate, Resources
from towtank.clusters.kube.objects import pod as pods
from towtank.clusters.kube.objects.resources import SCORING_DEFAULTS, InitContainer, pod_peak, scored_on_node
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.systems.admiralty import keys as admiralty_keys
from towtank.errors import InputError
from towtank.files.documents import parse_documents
from towtank.scenario.distributions import Distribution, RunTime
from towtank.scenario.placement import Placement
from towtank.scenario.problems import first_problem
from towtank.scenario.values import FieldError, Labels, Name, Priority, Quantities, Section, amounts

# In this order upstream reports what a node is short of.
_FIRST_RESOURCES = ("cpu", "memory", "ephemeral-storage")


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

    claim_name: str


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

    containers: list[Container] = []
    init_containers: list[Container] = []
    overhead: Quantities = {}
    host_network: bool = False
    node_name: str = ""
    service_account_name: str = ""
    # The older spelling.
    service_account: str = ""
    priority: Priority = 0
    priority_class_name: str = ""
    preemption_policy: Literal["PreemptLowerPriority", "Never"] = "PreemptLowerPriority"
    restart_policy: Literal["Always", "OnFailure", "Never"] | None = None
    scheduling_gates: list[Gate] = []
    volumes: list[Volume] = []


class PodFields(Section):
    """What describes one sort of pod, wherever it appears."""

    namespace: Name = "default"
    requests: Quantities = Field(default={}, description="Of the pod's first container.")
    priority: Priority = 0
    run_for: RunTime | None = Field(
        default=None, description="A duration or a distribution. Without it, the pod keeps running."
    )
    labels: Labels = {}
    annotations: Labels = {}
    spec: PodSpec | None = Field(default=None, description="Any part of a PodSpec.")

    @model_validator(mode="after")
    def _check_annotations(self) -> Self:
        self._proxy_placement()
        try:
            re.compile(self.annotations.get(admiralty_keys.NO_PREFIX_LABELS, ""))
        except re.error as error:
            raise FieldError(
                ["annotations", admiralty_keys.NO_PREFIX_LABELS], f"not a regular expression: {error}"
            ) from None
        return self

    def template(self, *, elect: bool) -> PodTemplate:
        """With `elect`, the pod goes through Admiralty. A run time that varies is given as its median."""
        spec = self.spec or PodSpec()
        first, *others = spec.containers or [Container()]
        written = first.resources or ResourceRequirements()
        own = ResourceRequirements(requests=written.requests | self.requests, limits=written.limits)
        containers = [first.model_copy(update={"resources": own}), *others]

        def peak(of: Callable[[Container], Resources]) -> Resources:
            starting = [InitContainer(of(each), each.restart_policy == "Always") for each in spec.init_containers]
            needed = pod_peak([of(each) for each in containers], starting, amounts(spec.overhead))
            return {name: needed[name] for name in (*_FIRST_RESOURCES, *sorted(needed)) if name in needed}

        ports = [
            (port.host_port or spec.host_network * port.container_port, port)
            for container in containers
            for port in container.ports
        ]
        inits = [InitContainer(each.requested(), each.restart_policy == "Always") for each in spec.init_containers]
        on_node: Resources = {}
        if any(each.sidecar for each in inits):
            on_node = scored_on_node([each.requested() for each in containers], inits, amounts(spec.overhead))
        built = pods.PodSpec(
            requests=peak(Container.requested),
            limits=peak(Container.limited),
            scored_requests=peak(lambda container: {**SCORING_DEFAULTS, **container.requested()}),
            scored_on_node=on_node,
            host_ports=tuple(pods.HostPort(number, port.protocol, port.host_ip) for number, port in ports if number),
            placement=spec.placement(),
            cluster_placement=self._proxy_placement(),
            service_account=spec.service_account_name or spec.service_account or "default",
            priority_class=spec.priority_class_name,
            priority=self.priority or spec.priority,
            never_preempts=spec.preemption_policy == "Never",
            gates=tuple(gate.name for gate in spec.scheduling_gates),
            volume_claims=tuple(
                each.persistent_volume_claim.claim_name for each in spec.volumes if each.persistent_volume_claim
            ),
            restart_always=spec.restart_policy == "Always" if spec.restart_policy else self.run_for is None,
            run_for=self.run_for.quantile(0.5) if isinstance(self.run_for, Distribution) else self.run_for,
        )
        annotations = {key: value for key, value in self.annotations.items() if key != admiralty_keys.ELECT}
        if elect:
            annotations[admiralty_keys.ELECT] = ""
        return PodTemplate(self.namespace, built, self.labels, annotations, spec.node_name)

    def with_run_time(self, template: PodTemplate, chance: KeyedRandom, pod: str) -> PodTemplate:
        """The template for one pod, with its own run time if that varies."""
        if not isinstance(self.run_for, Distribution):
            return template
        return replace(template, spec=replace(template.spec, run_for=self.run_for.quantile(chance.draw(pod))))

    def _proxy_placement(self) -> pods.Placement | None:
        if (text := self.annotations.get(admiralty_keys.PROXY_CONSTRAINTS)) is None:
            return None
        where = ["annotations", admiralty_keys.PROXY_CONSTRAINTS]
        try:
            documents = parse_documents(text, "its text")
            return Placement.model_validate(documents[0].data if documents else {}).placement()
        except InputError as error:
            raise FieldError(where, str(error)) from None
        except ValidationError as error:
            problem = first_problem(error)
            raise FieldError([*where, *problem.path], str(problem)) from None
