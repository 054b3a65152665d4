"""Adds to a queue what it does not list: a resource that its jobs ask for, or a flavour whose nodes stand idle."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from towtank.advising.change import Change
from towtank.advising.edits import Edit, patched
from towtank.advising.objects import Data, entry_in, manifest_of, put_manifest
from towtank.clusters.kube.objects import Resources
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.systems.kueue.objects.queues import Flavor, ResourceFlavor
from towtank.manifests.fields import Json, dig
from towtank.systems.kueue.advice.accounts import BORROWING, QUOTA, account_of, rounded_up
from towtank.systems.kueue.advice.namespaces import raising
from towtank.systems.kueue.advice.queues import Blamed, Queue, Queues, under
from towtank.systems.kueue.advice.steps import (
    SHORT_OF_QUOTA,
    Lack,
    capacity,
    gains_of,
    lacks_of,
    nominal,
    set_quotas,
    unassigned,
)
from towtank.terminal import some

_OTHER_NODES = "The model runs a job as fast on these nodes as on its own. Check that they suit it."
_OVERCOMMITS = " The flavour's quotas then add up to more than its nodes have."


def flavor_changes(queues: Queues) -> Iterator[Change]:
    for blamed in queues.blamed(["queue-quota"], under("queue", rule=["uncovered"]), always=True):
        yield _cover(queues, blamed)
    for blamed in queues.blamed([*SHORT_OF_QUOTA, "borrowing-limit", "lending-limit"], under("queue")):
        if lacks := lacks_of(queues, blamed):
            yield _list_flavor(queues, blamed, lacks[0])


def _cover(queues: Queues, blamed: Blamed) -> Change:
    """Kueue names only the first resource that a queue lacks, so all that its work asks for are added."""
    edits, added = [], dict[str, None]()
    for queue in queues.with_twins(queues.named(blamed.facts)):
        configuration, flavors = queues.configuration_of(queue.entry), queue.spec.all_flavors
        known = {"pods", *(name for flavor in flavors for name in flavor.quota)}
        known |= {each.input for each in configuration.transformations if each.replace}
        asked = dict.fromkeys(name for requests in queue.requests for name in requests)
        lacking = [
            name for name in asked if name not in known and not name.startswith(configuration.exclude_resource_prefixes)
        ]
        if lacking and not configuration.ignore_undeclared:
            quotas = {
                flavor.name: {
                    name: int(min(queues.peak(queue, name), capacity(queues, Lack(queue, flavor, name)) or math.inf))
                    for name in lacking
                }
                for flavor in flavors
            }
            edits.append(patched(queue.entry, "ClusterQueue", queue.name, partial(_add_resources, quotas)))
            added |= dict.fromkeys(lacking)
    return blamed.change("cover", f"Give the queue {blamed.name} a quota for {some(list(added))}", edits)


def _add_resources(quotas: Mapping[str, Resources], manifest: Json) -> None:
    """Each flavour of a group must list all of its `coveredResources`, and in their order."""
    for group in (dig(manifest, "spec", "resourceGroups") or ())[:1]:
        for flavor in group["flavors"]:
            amounts = quotas[flavor["name"]]
            flavor["resources"] += [{"name": name, QUOTA: format_amount(name, amounts[name])} for name in amounts]
        if "coveredResources" in group:
            group["coveredResources"] += list(next(iter(quotas.values())))


class _Offer(NamedTuple):
    """What a queue could have of a flavour, by resource."""

    flavor: str
    quota: dict[str, int]
    borrowed: dict[str, int]
    overcommits: bool

    def of(self, resource: str) -> int:
        return self.quota[resource] + self.borrowed[resource]


def _list_flavor(queues: Queues, blamed: Blamed, lack: Lack) -> Change:
    """Each queue gets the flavour with the most idle room. It comes last, so its jobs try their own nodes first."""
    resource, edits, chosen, steps = lack.resource, list[Edit | None](), [], []
    for queue in (each for each in queues.with_twins([lack.queue]) if not each.is_on_manager):
        if own := next((each for each in queue.spec.all_flavors if resource in each.quota), None):
            offers = (_offer(queues, queue, each, list(own.quota)) for each in _unlisted(queues, queue))
            best = max(filter(None, offers), key=lambda each: (not each.overcommits, each.of(resource)), default=None)
            if best and best.of(resource):
                edits.append(_listing(queue, best, beside=own.name))
                chosen.append(best)
                steps.append((Lack(queue, own, resource, lack.needs), best.of(resource)))
    gains = gains_of(queues, steps, nominal)
    edits += set_quotas({queue: gain for queue, gain in gains.items() if queue.is_on_manager})
    names = list(dict.fromkeys(each.flavor for each in chosen))
    title = f"Let the queue {blamed.name} also use the flavour{'s' * (len(names) > 1)} {some(names)}"
    caution = _OTHER_NODES + _OVERCOMMITS * any(each.overcommits for each in chosen)
    return raising(queues, blamed.change("flavor", title, edits, caution), gains)


def _unlisted(queues: Queues, queue: Queue) -> Iterator[Flavor]:
    """The cluster's flavours whose nodes the queue cannot use now, and would hold some of its pods."""
    known = {
        each.name: Flavor(each.name, node_labels=each.node_labels, tolerations=each.tolerations)
        for each in queues.evidence.objects_of(queue.entry, ResourceFlavor)
    }
    known |= {each.name: each for other in queues.of(queue.entry).values() for each in other.spec.all_flavors}
    accounts = {name: account_of(queue.entry, queue.spec, each) for name, each in known.items()}
    for name, flavor in known.items():
        if flavor.missing or any(each.name == name for each in queue.spec.all_flavors):
            continue
        nodes = [pool.node for pool in queues.levers.pools_under(accounts[name])]
        own = [accounts[each.name] for each in queue.spec.all_flavors if each.node_labels]
        is_new = flavor.node_labels and own and not any(each.covers(node.labels) for each in own for node in nodes)
        if is_new and any(shape.per_node(node, flavor.tolerations) for shape in queues.shapes(queue) for node in nodes):
            yield flavor


def _offer(queues: Queues, queue: Queue, flavor: Flavor, resources: Sequence[str]) -> _Offer | None:
    """None unless what the flavour's other queues leave idle at their peak holds one of its jobs."""
    others = queues.of(queue.entry).values()
    users = [(other, each) for other in others for each in other.spec.all_flavors if each.name == flavor.name]
    quota, borrowed, overcommits = {}, {}, False
    for name in resources:
        lack, peak = Lack(queue, flavor, name), queues.peak(queue, name)
        idle = [(other, each, max(0, each.quota.get(name, 0) - queues.peak(other, name))) for other, each in users]
        lent = sum(
            min(amount, each.lending_limit.get(name, amount))
            for other, each, amount in idle
            if queue.cohorts and other.cohorts[-1:] == queue.cohorts[-1:]
        )
        quota[name] = int(min(peak, unassigned(queues, lack)))
        borrowed[name] = min(peak - quota[name], lent)
        smallest = min((each[name] for each in queue.requests if each[name]), default=0)
        if quota[name] + borrowed[name] < smallest:
            unused = min(capacity(queues, lack), quota[name] + sum(amount for *_, amount in idle))
            quota[name], borrowed[name], overcommits = int(min(peak, unused)), 0, True
            if quota[name] < smallest:
                return None
    return _Offer(flavor.name, quota, borrowed, overcommits)


def _listing(queue: Queue, offer: _Offer, beside: str) -> Edit | None:
    add = partial(_add_flavor, offer, beside, can_borrow=bool(queue.cohorts))
    patch = patched(queue.entry, "ClusterQueue", queue.name, add)
    if patch is None or (flavor := manifest_of(queue.entry, "ResourceFlavor", offer.flavor)) is None:
        return None

    def emulate(data: Data) -> None:
        """A flavour that only another queue's shorthand describes must become an object of its own."""
        put_manifest(entry_in(data, queue.entry.name), flavor)
        patch.apply(data)

    return replace(patch, emulate=emulate)


def _add_flavor(offer: _Offer, beside: str, manifest: Json, *, can_borrow: bool) -> None:
    for group in dig(manifest, "spec", "resourceGroups") or ():
        for model in [each for each in group["flavors"] if each["name"] == beside]:
            fields = {QUOTA: offer.quota} | ({BORROWING: offer.borrowed} if can_borrow else {})
            resources = [
                {"name": name}
                | {key: format_amount(name, rounded_up(name, each[name])) for key, each in fields.items()}
                for name in (each["name"] for each in model["resources"])
            ]
            group["flavors"].append({"name": offer.flavor, "resources": resources})
