"""Says why a Workload is not admitted in one cluster, and who holds what it lacks.

What Kueue has said counts only where the log shows nothing else: a closed queue, a preemption, a topology. Quota is
judged afresh each time, by the model's own assignment of flavours. A Workload that lacks quota is said to lack it,
wherever it stands in its queue. One that would fit is waiting for a head.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec.structs import replace

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.kinds import MOST_HOLDERS, Distance, Holder
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.keys import PREFIX
from towtank.clusters.systems.kueue.objects.checks import PROVISIONING
from towtank.clusters.systems.kueue.preemption import NEVER
from towtank.clusters.systems.kueue.quota import FlavorResource, QueueNode, QuotaNode
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.systems.kueue.analysis import shortages, wordings
from towtank.systems.kueue.analysis.capacity import Capacity, flavor_of
from towtank.systems.kueue.analysis.ledger import Holding, QuotaLedger, team_of
from towtank.systems.kueue.analysis.lines import Like, Lines, TrackedWorkload, has_reason, was_tried
from towtank.systems.kueue.analysis.rivals import Claim, Rivals, had_room
from towtank.systems.kueue.analysis.room import FITS, FRAGMENTED, FULL, TOO_FEW, TOO_WIDE, FlavorRoom, level_of
from towtank.systems.kueue.analysis.shortages import Shortage, Want
from towtank.systems.kueue.analysis.told import UNSUITED, main_reason
from towtank.systems.kueue.analysis.verdicts import Verdict

_ANY = "Any"


class QueueCauses:
    def __init__(self, attribution: Attribution, ledger: QuotaLedger, lines: dict[str, Lines]) -> None:
        self._replay, self._ledger, self._lines = attribution.replay, ledger, lines
        self._causes = attribution.causes
        self._room, self.rivals = FlavorRoom(attribution, ledger), Rivals(attribution, lines)
        self.capacity = Capacity(attribution, ledger, self._room)

    def of_waiting(self, workload: TrackedWorkload) -> Verdict | None:
        """There is none if Kueue is about to admit it, or has yet to say why it does not."""
        written, lines = workload.written, self._lines[workload.written.cluster]
        quotas = self._ledger.clusters[written.cluster]
        line = lines.join(workload, quotas.cluster_queue(written))
        if lines.is_shut_out(workload, line.queue) or has_reason(written, reasons.PREEMPTION_GATED):
            return self._as_told(workload, written.reasons)
        if has_reason(written, reasons.WAITING_FOR_PREEMPTED) and lines.leaving:
            return Verdict(wordings.PREEMPTING, Distance.ORDERED)
        if (queue := quotas.node(line.queue)) is None or workload.like is None:
            return self._as_told(workload, written.reasons) if was_tried(written) else None

        own = self._of_quota(workload, workload.like, queue)
        head = line.head if quotas.queues[queue.name].strict_fifo else None
        if head is None or head is workload or (own is not None and own.is_final):
            return own or self._of_fitting(workload, workload.like, queue)
        ahead = self.of_waiting(head) if own is None or (head.verdict and head.verdict.is_final) else None
        if ahead is None or not ahead.is_about_room or (own is None and head.like is workload.like):
            return own or ahead
        if own is not None and not ahead.is_final:
            return own
        holder = Holder(head.written.pod, written.cluster, "waiting at the head", queue=team_of(head.written))
        verdict = Verdict(wordings.BEHIND_HEAD, Distance.FULL, {"queue": queue.name}, (holder, *ahead.holders))
        return verdict if ahead.is_final else self.capacity.if_let_past(workload, queue, verdict)

    def of_check(self, workload: TrackedWorkload) -> Verdict:
        """It has its quota, and an admission check is still open."""
        (check, controller), written = next(iter(workload.open_checks.items())), workload.written
        fact = {"check": check, "controller": controller}
        if controller != PROVISIONING:
            return Verdict(wordings.CHECK, Distance.ORDERED, fact)
        queue = self._ledger.clusters[written.cluster].node(written.cluster_queue)
        flavors = [flavor_of(queue, name) for name in written.usage] if queue else []
        if workload.info is None or (group := self._room.provider(written.cluster, workload.info, flavors)) is None:
            return Verdict(wordings.PROVISIONING, Distance.ORDERED, fact)
        trouble = wordings.Trouble(written.cluster, group, self._causes.kind_of(group.cause))
        return Verdict(wordings.provided_by(trouble), Distance.ORDERED, trouble.fact | fact)

    def _as_told(self, workload: TrackedWorkload, told: Sequence[Reason]) -> Verdict:
        written = workload.written
        wording, reason = main_reason(told, reasons.message_of(told))
        queue = reason.queue or self._ledger.clusters[written.cluster].cluster_queue(written) or written.queue
        fact = {"queue": queue, "resource": reason.resource, "flavor": reason.flavor, "rule": wording.rule}
        if wording.kind == "closed-queue" or wording.rule == "no-queue":
            fact |= {"reason": reason.code, "name": reason.name, "namespace": written.namespace}
        fields = wordings.fields_of(replace(reason, queue=queue), written.namespace)
        return Verdict(wording, wording.distance, fact, fields=fields)

    # A Workload that has the quota

    def _of_fitting(self, workload: TrackedWorkload, like: Like, queue: QueueNode) -> Verdict | None:
        lines = self._lines[workload.written.cluster]
        if lines.blocked is not None:
            return self._of_blocked(workload.written.cluster, like, queue)
        if unfit := [reason for reason in like.reasons if reason.code == reasons.TOPOLOGY_NO_FIT]:
            # Of several flavours, the one that is nearest to having a place counts.
            found = [self._of_topology(workload, like, queue, reason) for reason in unfit]
            return min(found, key=lambda each: each.distance)
        if like.reasons and all(reason.code in UNSUITED for reason in like.reasons):
            return self._as_told(workload, like.reasons)
        head = lines.by_queue[queue.name].head
        if head is not None and has_reason(head.written, reasons.NO_LONGER_FITS):
            return self._behind_other_head(workload, queue)
        return None

    def _of_blocked(self, cluster: str, like: Like, queue: QueueNode) -> Verdict:
        """If its own pods would have no room, it is no use to lift the block."""
        trouble = self.rivals.first_trouble(cluster)
        if trouble is None or any(self._room.has_room(cluster, like.info, each, "") for each in queue.flavors):
            return Verdict(wordings.BLOCKED, Distance.ONLY_THIS)
        wording = wordings.owed_to(trouble, wordings.BLOCKED_WITHOUT_ROOM, "the unready job's trouble")
        return Verdict(wording, Distance.THIS_AND_ROOM, trouble.fact)

    def _of_topology(self, workload: TrackedWorkload, like: Like, queue: QueueNode, reason: Reason) -> Verdict:
        cluster, pod_sets = workload.written.cluster, like.info.workload.pod_sets
        pod_set = next((each for each in pod_sets if each.name == reason.pod_set), pod_sets[0])
        flavor = flavor_of(queue, reason.flavor)
        quotas, rule = self._ledger.clusters[cluster], self._room.of_topology(cluster, pod_set, flavor)
        if rule == FITS:
            # A StrictFIFO queue tries its head in every cycle. Any other sets it aside until its own tree changes.
            is_asleep = not quotas.queues[queue.name].strict_fifo
            is_asleep = is_asleep and quotas.freed_unnoticed(queue, flavor.name, workload.written.at)
            if is_asleep and self._room.has_idle_for(cluster, like.info, flavor):
                return Verdict(wordings.NOT_WOKEN, Distance.ONLY_THIS, {"queue": queue.name, "flavor": flavor.name})
            if len(pod_sets) > 1:
                # Its other pod sets take the room that this one would have.
                rule = FRAGMENTED if level_of(pod_set) and self._room.has_idle_for(cluster, like.info, flavor) else FULL
        fact = {"queue": queue.name, "flavor": flavor.name, "level": level_of(pod_set), "rule": rule}
        if rule == FITS:
            return Verdict(wordings.OF_TOPOLOGY[rule], Distance.RULE, fact)
        if outage := self._room.outage_in_topology(cluster, pod_set, flavor, rule):
            distance = Distance.TOO_SMALL if rule in (TOO_FEW, TOO_WIDE) else Distance.FULL
            return Verdict(wordings.of_outage(outage), distance, {**fact, **outage.fact, "rule": "out-of-service"})
        if rule in (TOO_FEW, TOO_WIDE):
            return Verdict(wordings.OF_TOPOLOGY[rule], Distance.TOO_SMALL, fact)
        # The resource that its queue has least of for such pods is the one to tell of.
        shares = {name: amount / (flavor.quota.get(name) or math.inf) for name, amount in pod_set.requests.items()}
        key = flavor.name, max(shares, key=shares.__getitem__, default="")
        # Queues that have no cohort in common share the nodes all the same.
        holders = self._largest_holders(cluster, None, key)
        return Verdict(wordings.OF_TOPOLOGY[rule], Distance.FULL, fact | {"resource": key[1]}, holders)

    def _behind_other_head(self, workload: TrackedWorkload, queue: QueueNode) -> Verdict | None:
        """In each cycle, a blocked head keeps the quota that it is entitled to from the heads after it."""
        cluster = workload.written.cluster
        quotas, lines, asked = self._ledger.clusters[cluster], self._lines[cluster], workload.requests
        for other in quotas.trees.strict_below[queue.root]:
            spec, line = quotas.queues[other.name], lines.by_queue.get(other.name)
            if other is queue or spec.preemption.reclaim_within_cohort == _ANY:
                continue
            head = line.head if line else None
            if head is None or head.verdict is None or head.verdict.is_final or not head.verdict.is_about_room:
                continue
            # A head that needs more than its queue's own quota keeps nothing, unless it may preempt for it.
            wants = head.like.wants if head.like else []
            may_keep = spec.preemption.reclaim_within_cohort != NEVER or len(other.ancestors) > 1
            is_entitled = all(want.amount <= other.subtree_quota.get(want.key, 0) for want in wants)
            if (may_keep or is_entitled) and any(name in asked for name in head.requests):
                fact = {"queue": queue.name, "cohort": queue.root.name, "head_queue": other.name}
                holder = Holder(head.written.pod, cluster, "waiting at the head", queue=team_of(head.written))
                verdict = Verdict(wordings.BEHIND_OTHER_HEAD, Distance.RULE, fact, (holder,))
                return self.capacity.if_let_past(workload, queue, verdict)
        return None

    # A Workload that lacks it

    def _of_quota(self, workload: TrackedWorkload, like: Like, queue: QueueNode) -> Verdict | None:
        quotas = self._ledger.clusters[workload.written.cluster]
        if not (found := self._shortages(workload, like, queue)):
            return None
        shortage = self._nearest(workload, queue, found) if len(found) > 1 else found[0]
        want, policy = shortage.want, quotas.queues[queue.name].preemption.reclaim_within_cohort
        if shortage.rule == shortages.NO_FLAVOR:
            verdict = self._as_told(workload, [each.want.reason for each in found])
            return self.capacity.with_nodes(verdict, workload, queue, want) if want.reason.resource else verdict
        if shortage.rule == shortages.LENT_OUT and policy == _ANY and not _is_told_so(like):
            # It can take its quota back, which is as good as having it.
            return None

        wants = [want, *[each for each in like.wants if each.reason.flavor == want.reason.flavor and each is not want]]
        short = {(key := each.key): each.amount - queue.available(key) for each in wants}
        claim = Claim(workload, quotas, queue, wants, short)
        verdict = self._of_rule(claim, shortage)
        if want.reason.code == reasons.WAITING_FOR_QUOTA:
            if self.rivals.finished(claim):
                return None
            verdict = (
                self._of_unplaced(claim, verdict)
                or self._of_order(claim, shortage, verdict)
                or self._of_priority(claim, shortage, verdict)
            )
        if len(queue.flavors_for.get(want.reason.resource, ())) > 1:
            verdict = replace(verdict, wording=wordings.of_one_flavor(verdict.wording))
        if verdict.wording.adds_quota:
            verdict = self.capacity.with_nodes(verdict, workload, queue, want)
        return self.capacity.with_workers(claim, verdict)

    def _nearest(self, workload: TrackedWorkload, queue: QueueNode, found: Sequence[Shortage]) -> Shortage:
        """Of the flavours that it could wait for, one whose nodes have room is the nearest."""
        alike = [each for each in found if each.is_final == found[0].is_final and each.rule != shortages.NO_FLAVOR]
        with_room = (
            each for each in alike if len(alike) == 1 or self.capacity.nodes(workload, queue, each.want) != "full"
        )
        return next(with_room, found[0])

    def _shortages(self, workload: TrackedWorkload, like: Like, queue: QueueNode) -> list[Shortage]:
        """Assigning flavours is dear, so what was found is used again for as long as all of it is still short."""
        quotas = self._ledger.clusters[workload.written.cluster]
        if like.queue is queue and like.shortages and like.changes == queue.root.changes:
            return like.shortages
        if like.queue is queue and _are_short(queue, like.wants):
            found = quotas.trees.cohorts.shortages(queue, like.wants)
            if found[0].is_final or found[0].rule in (shortages.OWN_QUOTA, shortages.COHORT_FULL):
                like.shortages, like.changes = found, queue.root.changes
                return found
        like.queue, like.wants, like.shortages = queue, quotas.wants(queue, like.info), []
        if not like.wants and _is_told_so(like):
            # Kueue knows more of which flavours suit it than the log shows.
            requests = workload.requests
            told = [Want(each, requests.get(each.resource, 0)) for each in like.reasons]
            is_valid = all(want.reason.code != reasons.TOPOLOGY_NO_FIT for want in told) and _are_short(queue, told)
            like.wants = [each for each in told if each.reason.code == reasons.WAITING_FOR_QUOTA] if is_valid else []
        return quotas.trees.cohorts.shortages(queue, like.wants)

    def _of_rule(self, claim: Claim, shortage: Shortage) -> Verdict:
        quotas, queue, want, owner = claim.quotas, claim.queue, shortage.want, shortage.owner
        key, is_in_use = want.key, want.reason.code == reasons.WAITING_FOR_QUOTA
        fact = {"queue": queue.name, "resource": key[1], "flavor": key[0]}
        wording, names, cluster = wordings.OF_RULE[shortage.rule], {}, claim.workload.written.cluster
        match shortage.rule:
            case shortages.OWN_QUOTA | shortages.TOO_LARGE:
                fact["rule"] = wording.rule
            case shortages.BORROWING_LIMIT | shortages.COHORT_LIMIT:
                fact |= _owner(owner) | {"limit": format_amount(key[1], shortages.borrowing_limit(owner, key))}
            case shortages.LENDING_LIMIT:
                fact |= {"cohort": owner.name} | _owner(shortage.keepers[0])
            case _:
                borrowers = quotas.trees.largest_borrowers(queue, key)
                fact["cohort"], names["borrowers"] = owner.name, [each.name for each in borrowers]
                if shortage.rule == shortages.LENT_OUT:
                    fact["policy"] = policy = quotas.queues[queue.name].preemption.reclaim_within_cohort
                    wording = wordings.NOT_RECLAIMED if policy == _ANY else wording
        if shortage.keepers:
            names["lenders"] = [each.name for each in shortage.keepers if isinstance(each, QueueNode)]
            names["lender_cohorts"] = [each.name for each in shortage.keepers if not isinstance(each, QueueNode)]
        if shortage.limited[1:]:
            names["limited_cohorts"] = [each.name for each in shortage.limited[1:]]
        if len(shortage.limited) + len(shortage.keepers) > 1:
            limits = [("borrowingLimit", _kind_of(each), each.name) for each in shortage.limited]
            limits += [("lendingLimit", _kind_of(each), each.name) for each in shortage.keepers]
            wording = wordings.with_limits(wording, tuple(limits[1:]))
        short = want.amount - (queue.available(key) if is_in_use else want.reason.capacity)
        verdict = Verdict(wording, Distance.ONLY_THIS, fact, needs=want.amount, short=short, names=names)
        if not is_in_use:
            distance = Distance.TOO_SMALL if shortage.is_final else Distance.FULL
            return replace(verdict, wording=wordings.for_good(wording), distance=distance)
        if shortage.rule == shortages.LENT_OUT:
            borrowed = islice(quotas.borrowed(borrowers, key), MOST_HOLDERS)
            return replace(verdict, holders=tuple(self._holder(cluster, each, key, part) for each, part in borrowed))
        return replace(verdict, holders=self._largest_holders(cluster, owner, key))

    def _of_priority(self, claim: Claim, shortage: Shortage, verdict: Verdict) -> Verdict:
        """A job may preempt in its own queue only if it would fit within that queue's own quota."""
        queue, spec = claim.queue, claim.quotas.queues[claim.queue.name]
        # Under admission fair sharing, such preemption can go round in circles.
        if spec.preemption.within_cluster_queue != NEVER or spec.usage_based_admission:
            return verdict
        if shortage.rule == shortages.LENT_OUT or not self.rivals.outranked(claim):
            return verdict
        if any(want.amount > queue.subtree_quota.get(want.key, 0) for want in claim.wants):
            return verdict
        fact = {**verdict.fact, "lower_priority": "enough"}
        return replace(verdict, wording=wordings.outranking(verdict.wording), fact=fact)

    def _of_unplaced(self, claim: Claim, verdict: Verdict) -> Verdict | None:
        """What would get those holders their nodes is what would get it the quota."""
        written = claim.workload.written
        if (found := self.rivals.without_nodes(claim, self.capacity.workers_of(written) or [written.cluster])) is None:
            return None
        holdings, trouble = found
        fact, holders = (
            trouble.fact | _of_quota_alone(verdict),
            self._holders(written.cluster, holdings, claim.wants[0].key),
        )
        wording = wordings.owed_to(trouble, wordings.UNPLACED, "the holders' trouble")
        return replace(verdict, wording=wording, distance=Distance.FULL, fact=fact, holders=holders, names={})

    def _of_order(self, claim: Claim, shortage: Shortage, verdict: Verdict) -> Verdict | None:
        """It may lack the quota only because others were put before it."""
        if shortage.rule == shortages.LENT_OUT:
            return None
        quotas, queue, want, written = claim.quotas, claim.queue, shortage.want, claim.workload.written
        spec, configuration, fact = quotas.queues[queue.name], quotas.configuration, _of_quota_alone(verdict)
        by_usage = spec.usage_based_admission and configuration.admission_fair_sharing is not None
        # Were its queue to hold quota back for it, other queues could still take whatever it has to borrow.
        can_keep = want.amount <= queue.subtree_quota[want.key] or not verdict.names.get("borrowers")

        def instead(wording: wordings.Wording, rivals: Sequence[Holding], names: Sequence[str] = ()) -> Verdict:
            holders = self._holders(written.cluster, rivals, want.key)
            named = {"rivals": names} if names else {}
            return replace(verdict, wording=wording, fact=fact, holders=holders, names=named)

        if (by_usage or not spec.strict_fifo) and (later := self.rivals.overtakers(claim)):
            team = team_of(written)
            if by_usage and (thrifty := [each for each in later if each.team != team and had_room(each, want)]):
                fact["local_queue"] = team
                return instead(wordings.USAGE_SHARE, thrifty, [each.team for each in thrifty])
            if not spec.strict_fifo and can_keep and not self.rivals.has_blocked_elder(claim.workload):
                return instead(wordings.OVERTAKEN, later)
        if shortage.rule == shortages.COHORT_FULL and configuration.preemption_strategies:
            may_preempt = spec.preemption.reclaim_within_cohort == _ANY
            favoured = self.rivals.favoured(claim, may_preempt=may_preempt)
            names = list(dict.fromkeys(each.queue for each in favoured))
            rivals = [quotas.trees.snapshot.queues[name] for name in names]
            if rivals and (ratio := shortages.share_ratio(queue, claim.wants, rivals)):
                fact |= {"cohort": queue.root.name} | _owner(shortages.branch_of(queue, rivals[0]))
                return replace(instead(wordings.FAIR_SHARE, favoured, names), share_ratio=ratio)
        return None

    def _holders(self, cluster: str, holdings: Iterable[Holding], key: FlavorResource) -> tuple[Holder, ...]:
        largest = sorted(holdings, key=lambda each: each.usage.get(key, 0), reverse=True)[:MOST_HOLDERS]
        return tuple([self._holder(cluster, each, key) for each in largest])

    def _largest_holders(self, cluster: str, node: QuotaNode | None, key: FlavorResource) -> tuple[Holder, ...]:
        largest = self._ledger.clusters[cluster].largest(node, key, MOST_HOLDERS)
        return tuple([self._holder(cluster, each, key) for each in largest])

    def _holder(self, cluster: str, holding: Holding, key: FlavorResource, part: int | None = None) -> Holder:
        if (holder := holding.as_holder.get(key)) is None:
            holder = Holder(holding.job, cluster, "", key[1], holding.usage.get(key, 0), holding.team)
            holding.as_holder[key] = holder
        copy = self._replay.copies.get((cluster, holding.workload))
        if copy and (gates := [gate for gate in copy.gates if not gate.startswith(PREFIX)]):
            holder = holder._replace(note=f"while its gate {', '.join(gates)} stays")
        if part is not None and part < holder.amount:
            notes = f"out of the {format_amount(key[1], holder.amount)} that it holds", holder.note
            holder = holder._replace(note=", ".join(filter(None, notes)), amount=part)
        return holder


def _is_told_so(like: Like) -> bool:
    codes = [reason.code for reason in like.reasons]
    return reasons.WAITING_FOR_QUOTA in codes and reasons.WAITING_FOR_PREEMPTED not in codes


def _are_short(queue: QueueNode, wants: Sequence[Want]) -> bool:
    for want in wants:
        if want.reason.code == reasons.WAITING_FOR_QUOTA and want.amount <= queue.available(want.key):
            return False
    return bool(wants)


def _owner(node: QuotaNode) -> dict[str, str]:
    return {"owner": node.name, "owner_kind": _kind_of(node)}


def _kind_of(node: QuotaNode) -> str:
    return "ClusterQueue" if isinstance(node, QueueNode) else "Cohort"


def _of_quota_alone(verdict: Verdict) -> dict[str, str]:
    fact = verdict.fact
    return {"queue": fact["queue"], "resource": fact["resource"], "flavor": fact["flavor"]}
