"""Helm's hooks. The manifests of an import are treated as one release, on which `helm install` is run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from towtank.importing.manifest import Manifest
from towtank.importing.shapes import Submission

_HOOK, _WEIGHT = "helm.sh/hook", "helm.sh/hook-weight"
_PRE, _POST = "pre-install", "post-install"


@dataclass(frozen=True)
class Hook:
    events: tuple[str, ...]
    # Helm runs the hooks of one event in this order: by weight, then by name.
    order: tuple[int, str]
    # Helm waits for a Job or a Pod to finish, and for no other kind.
    blocks: bool


def read_hook(manifest: Manifest) -> Hook | None:
    """An object with a UID comes from a cluster, so Helm has already created it, whatever its annotations say."""
    if manifest.meta.uid or not (written := manifest.meta.annotation(_HOOK)):
        return None
    try:
        weight = int(manifest.meta.annotation(_WEIGHT) or 0)
    except ValueError:
        problem = f'{manifest.meta.annotation(_WEIGHT)[:80]!r} is not a whole number; write it like "-5"'
        raise manifest.error(["metadata", "annotations", _WEIGHT], problem) from None
    events = tuple(event.strip().lower() for event in written.split(","))
    return Hook(events, (weight, manifest.name), manifest.kind in ("Job", "Pod"))


def is_installed(manifest: Manifest) -> bool:
    """Test, delete, upgrade and rollback hooks are not created by an install."""
    hook = read_hook(manifest)
    return hook is None or _PRE in hook.events or _POST in hook.events


def describe(manifest: Manifest) -> str:
    return f"{manifest}: {manifest.meta.annotation(_HOOK)}"


def in_install_order(objects: Sequence[tuple[Hook | None, list[Submission]]]) -> list[Submission]:
    """Make pods wait as Helm does: first the pre-install hooks one by one, then the rest, then the post-install hooks.

    Each of `objects` is one object's hook, if it is one, and its pods. As without `--wait`, post-install hooks do not
    wait for the release's own pods.
    """
    hooks = sorted(((hook, pods) for hook, pods in objects if hook), key=lambda each: each[0].order)
    steps = [
        *((hook.blocks, pods) for hook, pods in hooks if _PRE in hook.events),
        *((False, pods) for hook, pods in objects if hook is None),
        # A hook for both events runs twice.
        *(
            (hook.blocks, _copies(pods) if _PRE in hook.events else pods)
            for hook, pods in hooks
            if _POST in hook.events
        ),
    ]
    awaited: list[Submission] = []
    for blocks, pods in steps:
        for entry in pods:
            entry.after = entry.after or awaited
        if blocks:
            awaited = [entry for entry in pods if entry.shape.finishes] or awaited
    return [entry for _, pods in steps for entry in pods]


def _copies(pods: list[Submission]) -> list[Submission]:
    """The steps of a workflow refer to one another, so a workflow is not run a second time."""
    return [replace(entry, name=f"{entry.name}-{_POST}") for entry in pods if not entry.workflow]
