"""Refuses the names, labels, annotation keys and taints that an API server would refuse, and says how to fix them."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from towtank.files.documents import FieldPath
from towtank.files.yaml_reader import hint_for
from towtank.importing.kubernetes import Manifest, Meta, Raw
from towtank.importing.names import valid_name
from towtank.scenario.placement import Taint

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")
_LABEL_TEXT = re.compile(r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", re.A)
_LABEL_RULE = "up to 63 letters, digits, '-', '_' and '.', starting and ending with a letter or digit"
_PLACEMENT = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints")


def is_object_name(text: str) -> bool:
    return len(text) <= 253 and _SUBDOMAIN.fullmatch(text) is not None


def object_name(text: str) -> str:
    """Return `text` or raise ValueError, as do the other rules below."""
    if not is_object_name(text):
        raise _invalid(
            text, "name", f"use up to 253 lower-case letters, digits, '-' and '.', as in {valid_name(text)[:63]}"
        )
    return text


def namespace_name(text: str) -> str:
    if len(text) > 63 or not re.fullmatch(_DNS_LABEL, text):
        raise _invalid(text, "namespace", "use up to 63 lower-case letters, digits and '-', with no '-' at either end")
    return text


@lru_cache(maxsize=4096)
def label_key(text: str, what: str = "label key") -> str:
    """Annotation keys, taint keys and resource names follow the same rule."""
    prefix, slash, name = text.rpartition("/")
    if what == "annotation key":
        prefix = prefix.lower()
    if not _LABEL_TEXT.fullmatch(name) or (slash and not is_object_name(prefix)):
        raise _invalid(text, what, f"use {_LABEL_RULE}, after an optional prefix like example.com/")
    return text


def label_value(text: str, what: str = "label value") -> str:
    if text and not _LABEL_TEXT.fullmatch(text):
        raise _invalid(text, what, f"use {_LABEL_RULE}")
    return text


def check_metadata(manifest: Manifest, meta: Meta, path: FieldPath) -> None:
    """Like the other checks below, this raises InputError with the file and the line."""
    # Older versions of `helm template` write RELEASE-NAME where no release was named.
    name = (meta.name or meta.generate_name.rstrip("-")).replace("RELEASE-NAME", "release-name")
    if name and meta is manifest.meta:
        _check(manifest, [*path, "name" if meta.name else "generateName"], object_name, name)
        if manifest.kind == "Namespace":
            _check(manifest, [*path, "name"], namespace_name, name)
    if meta.namespace:
        _check(manifest, [*path, "namespace"], namespace_name, meta.namespace)
    _check_labels(manifest, meta.labels, [*path, "labels"])
    for key in meta.annotations:
        _check(manifest, [*path, "annotations", key], label_key, key, "annotation key")


def check_taints(manifest: Manifest, taints: Iterable[Taint], path: FieldPath) -> None:
    for index, taint in enumerate(taints):
        _check(manifest, [*path, index, "key"], label_key, taint.key, "taint key")
        _check(manifest, [*path, index, "value"], label_value, taint.value, "taint value")


def check_resource_names(manifest: Manifest, names: Iterable[str], path: FieldPath) -> None:
    for name in names:
        _check(manifest, [*path, name], label_key, name, "resource name")


def check_pod_spec(manifest: Manifest, spec: Raw, path: FieldPath) -> None:
    """The types in `spec` must have been validated already."""
    check_placement(manifest, spec, path)
    for key in ("serviceAccountName", "serviceAccount", "priorityClassName"):
        if spec.get(key):
            _check(manifest, [*path, key], object_name, spec[key])
    for index, volume in enumerate(spec.get("volumes") or ()):
        if claim := volume.get("persistentVolumeClaim"):
            where = [*path, "volumes", index, "persistentVolumeClaim", "claimName"]
            _check(manifest, where, object_name, claim.get("claimName"))
    for key in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(key) or ()):
            for side in ("requests", "limits"):
                names = (container.get("resources") or {}).get(side) or ()
                check_resource_names(manifest, names, [*path, key, index, "resources", side])


def check_placement(manifest: Manifest, spec: Raw, path: FieldPath) -> None:
    """Check the labels in a pod's node selector, affinity, tolerations and spread constraints."""
    check_selectors(manifest, {key: spec[key] for key in _PLACEMENT if key in spec}, path)


def check_selectors(manifest: Manifest, data: Any, path: FieldPath) -> None:
    """Check the label keys and values of selectors, requirements and tolerations, at any depth."""
    if isinstance(data, list):
        for index, item in enumerate(data):
            check_selectors(manifest, item, [*path, index])
    elif isinstance(data, dict):
        for key, value in data.items():
            where = [*path, key]
            match key, value:
                case "nodeSelector" | "matchLabels", dict():
                    _check_labels(manifest, value, where)
                case "key" | "topologyKey", str() if value:
                    _check(manifest, where, label_key, value)
                case "value", str():
                    _check(manifest, where, label_value, value)
                # An object with a UID was accepted by its API server, and older ones do not check these values.
                case "values", list() if not manifest.meta.uid and data.get("operator") in ("In", "NotIn"):
                    for index, each in enumerate(value):
                        _check(manifest, [*where, index], label_value, each)
                # matchFields holds node names, which may be longer than a label value.
                case _ if key != "matchFields":
                    check_selectors(manifest, value, where)


def _check_labels(manifest: Manifest, labels: Mapping[str, Any], path: FieldPath) -> None:
    for key, value in labels.items():
        where = [*path, key]
        _check(manifest, where, label_key, key)
        _check(manifest, where, label_value, value)


def _check(manifest: Manifest, path: FieldPath, rule: Callable[..., str], text: object, *what: str) -> None:
    # Argo replaces a {{...}} tag before it creates the pod.
    if not isinstance(text, str) or ("{{" in text and "Workflow" in manifest.kind):
        return
    try:
        rule(text, *what)
    except ValueError as error:
        raise manifest.error(path, str(error)) from None


def _invalid(text: str, what: str, fix: str) -> ValueError:
    return ValueError(f"{text[:80]!r} is not a valid {what}; {hint_for(text, fix) if '{{' in text else fix}")
