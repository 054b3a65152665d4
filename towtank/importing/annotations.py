"""The annotations with which users tell Admiralty how to schedule a pod."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from towtank.clusters.systems.admiralty import keys as admiralty_keys
from towtank.importing.kubernetes import Manifest, Meta, Raw
from towtank.importing.notes import Notes
from towtank.importing.validation import check_placement
from towtank.scenario.placement import Placement
from towtank.scenario.pod import PodSpec

SCHEDULERS = (admiralty_keys.PROXY_SCHEDULER, admiralty_keys.CANDIDATE_SCHEDULER)
UNMODELLED = (admiralty_keys.PREFIX + "clustername",)

# Only the presence of these matters, not their value.
_FLAGS = (admiralty_keys.NO_RESERVATION, admiralty_keys.CONSTRAINTS_FROM_SPEC)


def is_elected(meta: Meta) -> bool:
    """Whether the pod asks to be scheduled by Admiralty."""
    return admiralty_keys.ELECT in meta.annotations


def warn_if_elect_is_misplaced(controller: Manifest, template: Meta, notes: Notes) -> None:
    if is_elected(controller.meta) and not is_elected(template):
        notes.warn("Admiralty reads the elect annotation on the pod template only; move it there", str(controller))


def scheduling_annotations(manifest: Manifest, meta: Meta, context: Raw) -> dict[str, str]:
    """The annotations to copy into a scenario. `context` collects the unknown and unmodelled fields inside them."""
    kept = {key: "" for key in _FLAGS if key in meta.annotations}
    if pattern := meta.annotation(admiralty_keys.NO_PREFIX_LABELS):
        kept[admiralty_keys.NO_PREFIX_LABELS] = pattern
    if admiralty_keys.PROXY_CONSTRAINTS in meta.annotations:
        # It may be a whole PodSpec, of which Admiralty reads only the placement.
        path = ["metadata", "annotations", admiralty_keys.PROXY_CONSTRAINTS]
        written = manifest.parse_embedded(
            meta.annotation(admiralty_keys.PROXY_CONSTRAINTS), admiralty_keys.PROXY_CONSTRAINTS
        )
        checked = manifest.check(PodSpec, written, path, context)
        check_placement(manifest, written, path)
        placement = checked.model_dump(by_alias=True, exclude_defaults=True, include=set(Placement.model_fields))
        kept[admiralty_keys.PROXY_CONSTRAINTS] = json.dumps(placement)
    return kept


def proxy_constraints(annotations: Mapping[str, str]) -> Any:
    """The constraints on the choice of a target, from the result of `scheduling_annotations`."""
    return json.loads(annotations.get(admiralty_keys.PROXY_CONSTRAINTS, "{}"))


def selects_virtual_nodes(annotations: Mapping[str, str]) -> bool:
    """Whether the pod's own constraints choose a target's virtual node, and not a real node."""
    return admiralty_keys.CONSTRAINTS_FROM_SPEC in annotations


def is_selected_label(key: str, selected: Collection[str]) -> bool:
    """Whether some selector uses this label. On a delegate pod, the key has Admiralty's prefix."""
    return key in selected or admiralty_keys.PREFIX + key.rpartition("/")[2] in selected
