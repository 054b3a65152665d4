"""What a client may expect of an API server. Every test runs in memory and over gRPC."""

import itertools

import pytest
from msgspec.structs import replace

from tests.actors.rig import in_memory, over_grpc
from towtank.clusters.fleet import actions
from towtank.clusters.kube.api import errors
from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.objects import Condition, Node, Patch, Pod, PodSpec, PodStatus, ServiceAccount
from towtank.clusters.systems.admiralty.objects import PodChaperon


def contract(story):
    @pytest.mark.parametrize("transport", [in_memory, over_grpc])
    def test(transport):
        transport(story)

    return test


def pod(name="web", **fields):
    return Pod(name=name, namespace="default", **fields)


async def until(rig, holds):
    while not holds():
        await rig.clock.sleep(0.1)


@contract
async def test_only_a_write_that_changes_something_bumps_the_version(rig):
    created = await rig.client.create(pod())
    label = Patch(labels={"a": "b"})
    versions = [(await rig.client.patch(Pod, "default", "web", label)).version for _ in range(2)]
    assert (created.version, *versions) == (1, 2, 2)
    assert rig.clock.now >= 3 * 2 * rig.link.latency


@contract
async def test_a_stale_update_conflicts_and_a_patch_does_not(rig):
    stale = await rig.client.create(pod())
    await rig.client.update(replace(stale, labels={"a": "1"}))
    with pytest.raises(errors.Conflict):
        await rig.client.update(replace(stale, labels={"b": "2"}))
    with pytest.raises(errors.Conflict):
        await rig.client.delete(stale, if_unchanged=True)
    assert (await rig.client.patch(Pod, "default", "web", Patch(labels={"b": "2"}))).labels == {"a": "1", "b": "2"}


@contract
async def test_status_is_a_subresource(rig):
    wanted = replace(await rig.client.create(pod()), labels={"a": "b"}, status=PodStatus("Running"))
    updated = await rig.client.update(wanted)
    assert (updated.labels, updated.status.phase) == ({"a": "b"}, "Pending")
    updated = await rig.client.update_status(replace(wanted, labels={}, version=updated.version))
    assert (updated.labels, updated.status.phase) == ({"a": "b"}, "Running")


@contract
async def test_names_are_unique_and_missing_objects_are_not_found(rig):
    await rig.client.create(pod())
    with pytest.raises(errors.AlreadyExists):
        await rig.client.create(pod())
    assert await rig.client.get(Pod, "default", "other") is None
    with pytest.raises(errors.NotFound):
        await rig.client.delete(pod("other"))


@contract
async def test_a_finalizer_holds_a_deleted_object(rig):
    await rig.client.delete(await rig.client.create(pod(finalizers=("keep",))))
    assert (await rig.client.get(Pod, "default", "web")).deleting
    await rig.client.patch(Pod, "default", "web", Patch(drop_finalizers=("keep",)))
    assert await rig.client.get(Pod, "default", "web") is None


@contract
async def test_a_pod_is_bound_once(rig):
    created = await rig.client.create(pod())
    assert (await rig.client.bind(created, "n1")).status.scheduled == Condition(True)
    with pytest.raises(errors.Conflict, match="already assigned"):
        await rig.client.bind(created, "n2")


@contract
async def test_admission_wants_the_service_account(rig):
    trainer = pod(spec=PodSpec(service_account="trainer"))
    with pytest.raises(errors.Forbidden, match='serviceaccount "trainer" not found'):
        await rig.client.create(trainer)
    await rig.client.create(ServiceAccount(name="trainer", namespace="default"))
    assert (await rig.client.create(trainer)).uid


@contract
async def test_the_collector_deletes_a_pod_whose_chaperon_is_gone(rig):
    pods = rig.process.informer(Pod, link=rig.link)
    for name in ("lost", "kept"):
        chaperon = await rig.client.create(PodChaperon(name=name, namespace="default", labels={"is": name}))
        await rig.client.create(pod(name, owner=chaperon.uid))
    await until(rig, lambda: len(pods.objects) == 2)
    await rig.client.delete_collection(PodChaperon, "default", Selector("is", "lost"))
    await until(rig, lambda: len(pods.objects) == 1)
    assert [each.name for each in await rig.client.list(Pod, "default")] == ["kept"]


@contract
async def test_a_watch_is_ordered_and_complete(rig):
    seen, nodes = [], rig.process.informer(Node, link=rig.link)
    nodes.on_change(lambda old, new: seen.append(new and new.version))
    await nodes.synced()
    node = await rig.client.create(Node(name="n"))
    for write in [rig.client.patch(Node, "", "n", Patch(labels={str(n): ""}), ordinal=n) for n in range(30)]:
        await write
    await rig.client.delete(node)
    await until(rig, lambda: None in seen)
    assert seen == [*range(1, 32), None]


@contract
async def test_an_informer_catches_up_after_its_watch_broke(rig):
    old = await rig.client.create(Node(name="old"))
    nodes = rig.process.informer(Node, link=rig.link)
    await nodes.synced()
    await rig.suffer(actions.StartFault("c", actions.Fault("f", "error", verbs=("watch",))))
    await rig.suffer(actions.BreakWatches("c"))
    await rig.client.delete(old)
    await rig.client.create(Node(name="new"))
    assert list(nodes.objects) == ["/old"]
    await rig.suffer(actions.EndFault("c", "f"))
    await until(rig, lambda: list(nodes.objects) == ["/new"])


@contract
async def test_a_dead_server_refuses_at_once(rig):
    await rig.suffer(actions.SetServer("c", "down"))
    with pytest.raises(errors.Unavailable):
        await rig.client.list(Pod)


@contract
async def test_a_hung_server_drops_a_connection_45_seconds_after_its_last_frame(rig):
    began = rig.clock.now
    await rig.client.list(Pod)
    await rig.suffer(actions.SetServer("c", "hung"))
    ends = [began]
    for message in ("connection lost", "handshake timeout"):
        with pytest.raises(errors.Unanswered, match=message):
            await rig.client.list(Pod)
        ends.append(rig.clock.now)
    first, second = (later - earlier for earlier, later in itertools.pairwise(ends))
    # Over gRPC, a slow machine can only add to these.
    assert first >= 45
    assert second >= 10


@contract
async def test_a_call_waits_through_a_short_partition(rig):
    await rig.client.list(Pod)
    await rig.suffer(actions.SetPartition("c", "home", True))
    call = rig.client.create(pod())
    await rig.clock.sleep(2)
    assert not call.done()
    await rig.suffer(actions.SetPartition("c", "home", False))
    assert (await call).name == "web"


@contract
async def test_a_fault_hits_only_its_verb_and_kind_and_a_lost_reply_hides_a_write(rig):
    fault = actions.Fault("f", "lost-reply", verbs=("create",), kinds=("Pod",), calls=1, message="gone astray")
    await rig.suffer(actions.StartFault("c", fault))
    await rig.client.create(Node(name="n"))
    with pytest.raises(errors.ApiError, match="gone astray"):
        await rig.client.create(pod())
    with pytest.raises(errors.AlreadyExists):
        await rig.client.create(pod())


@contract
async def test_delays_and_hangs_hold_a_call_back(rig):
    await rig.suffer(actions.StartFault("c", actions.Fault("slow", "delay", verbs=("list",), delay=3.0)))
    await rig.suffer(actions.StartFault("c", actions.Fault("stuck", "hang", verbs=("get",))))
    began, hanging = rig.clock.now, rig.client.get(Pod, "default", "web")
    await rig.client.list(Pod)
    assert rig.clock.now >= began + 3
    assert not hanging.done()
    await rig.suffer(actions.EndFault("c", "stuck"))
    assert await hanging is None
