"""The small kinds that queues and jobs refer to by name: flavours, topologies, checks and priority classes."""

from functools import partial

from pydantic import Field

from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE, PROVISIONING, AdmissionCheck
from towtank.clusters.systems.kueue.objects.queues import Flavor, ResourceFlavor, WorkloadPriorityClass
from towtank.clusters.systems.kueue.objects.topology import Topology
from towtank.manifests.converter import Converter, Reading
from towtank.manifests.fields import FieldError, Json, Section, present, section
from towtank.manifests.names import LabelKey, Labels, Name, OptionalName
from towtank.manifests.placement import Taint, Toleration, show_taints, show_tolerations
from towtank.manifests.values import Priority

GROUP = "kueue.x-k8s.io"
VERSION = f"{GROUP}/v1beta2"
# Cohort and Topology began in v1alpha1, with the fields that they have today.
kueue_converter = partial(Converter, VERSION, older_versions=(f"{GROUP}/v1beta1", f"{GROUP}/v1alpha1"))

# By the controller of a check, the kind of its parameters. The model has no other controller.
_PARAMETERS = {MULTIKUEUE: "MultiKueueConfig", PROVISIONING: "ProvisioningRequestConfig"}


class _FlavorSpec(Section):
    node_labels: Labels = {}
    node_taints: list[Taint] = []
    tolerations: list[Toleration] = []
    topology_name: OptionalName = ""


def parse_flavor(reading: Reading) -> Json:
    spec = section(reading.manifest, _FlavorSpec, "spec", remarks=reading.remarks)
    if spec.topology_name and not spec.node_labels:
        raise FieldError(["spec", "nodeLabels"], "is missing; a flavour with a topology needs at least one")
    return {
        "node_labels": spec.node_labels,
        "node_taints": tuple(taint.build() for taint in spec.node_taints),
        "tolerations": tuple(toleration.build() for toleration in spec.tolerations),
        "topology": spec.topology_name,
    }


def show_flavor(flavor: Flavor | ResourceFlavor) -> Json:
    spec = present(
        nodeLabels=dict(flavor.node_labels),
        nodeTaints=show_taints(flavor.node_taints),
        tolerations=show_tolerations(flavor.tolerations),
        topologyName=flavor.topology,
    )
    return present(spec=spec)


class _Level(Section):
    node_label: LabelKey


class _TopologySpec(Section):
    levels: list[_Level] = Field(min_length=1, max_length=16)


def _parse_topology(reading: Reading) -> Json:
    spec = section(reading.manifest, _TopologySpec, "spec", remarks=reading.remarks)
    levels = tuple(level.node_label for level in spec.levels)
    if len(set(levels)) < len(levels):
        raise FieldError(["spec", "levels"], "has a label twice; list each once")
    if HOSTNAME in levels[:-1]:
        raise FieldError(["spec", "levels"], f"{HOSTNAME} can only be the lowest level; put it last")
    return {"levels": levels}


class _Parameters(Section):
    api_group: str = ""
    kind: str = ""
    name: Name


class _CheckSpec(Section):
    # Kueue has never read this field of v1beta1.
    harmless = frozenset({"retryDelayMinutes"})

    controller_name: str
    parameters: _Parameters | None = None


def _parse_check(reading: Reading) -> Json:
    spec = section(reading.manifest, _CheckSpec, "spec", remarks=reading.remarks)
    kind, named = _PARAMETERS.get(spec.controller_name), spec.parameters
    if kind is None:
        reading.remarks.unmodelled[f"controller {spec.controller_name:.80} (without it, the check stays Pending)"] = (
            None
        )
    # Parameters of another kind are as good as none: the check is inactive.
    is_usable = named is not None and named.kind == kind and named.api_group == GROUP
    return {"controller": spec.controller_name, "parameters": named.name if named and is_usable else ""}


def _show_check(check: AdmissionCheck) -> Json:
    named = {"apiGroup": GROUP, "kind": _PARAMETERS.get(check.controller), "name": check.parameters}
    return {"spec": present(controllerName=check.controller, parameters=check.parameters and named)}


class _PriorityClass(Section):
    harmless = frozenset({"apiVersion", "kind", "metadata", "description"})

    value: Priority


FLAVOR = kueue_converter("ResourceFlavor", ResourceFlavor, parse_flavor, show_flavor, is_copied=True)
TOPOLOGY = kueue_converter(
    "Topology",
    Topology,
    _parse_topology,
    lambda topology: {"spec": {"levels": [{"nodeLabel": label} for label in topology.levels]}},
)
ADMISSION_CHECK = kueue_converter("AdmissionCheck", AdmissionCheck, _parse_check, _show_check)
PRIORITY_CLASS = kueue_converter(
    "WorkloadPriorityClass",
    WorkloadPriorityClass,
    lambda reading: {"value": section(reading.manifest, _PriorityClass, remarks=reading.remarks).value},
    lambda each: {"value": each.value},
    has_spec=False,
)
