"""A fleet whose source is not emulated. The test makes the calls that Admiralty's proxy scheduler would."""

from pathlib import Path

import pytest

from tests.support import scenario
from tests.towtank.kubeapi.clients import MERGE, Api, eventually, pod
from towtank.actors.engine import RayEngine
from towtank.clusters.fleet import actions, log
from towtank.kubeapi.api import KubeApi, kubeconfig
from towtank.scenario.fleet import plan

KEY = "multicluster.admiralty.io/"
GROUP = f"/apis/{KEY}v1alpha1"
CHAPERONS = f"{GROUP}/namespaces/default/podchaperons"
SCHEDULER = {"User-Agent": "admiralty-scheduler/v0.0.0 (linux/amd64) kubernetes/$Format"}


@pytest.mark.ray
def test_a_real_source_places_a_pod_in_an_emulated_target_until_it_is_cut_off(local_ray):
    fleet, api, records = plan(scenario(Path(__file__).with_name("fleet.yaml"))).fleet, KubeApi(), []
    engine = RayEngine(fleet, 4.0, server=api.server, real=["source"], held=True)

    def logged(kind, **fields):
        records.extend(engine.advance(1e9))
        return [
            each
            for each in records
            if type(each) is kind and fields.items() <= {key: getattr(each, key) for key in fields}.items()
        ]

    try:
        source, operator = (
            Api.of(kubeconfig([api.access(engine, "pool-0", caller)]), "pool-0") for caller in ("source", "")
        )
        [summary] = source.ok("GET", f"{GROUP}/clustersummaries").body["items"]
        assert (summary["metadata"]["labels"], summary["allocatable"]["cpu"]) == ({"zone": "a"}, "32")
        with source.watch(CHAPERONS) as events:
            engine.release()
            parent = {f"{KEY}parent-name": "web", f"{KEY}parent-namespace": "default"}
            made = pod(
                "",
                {"schedulerName": "admiralty-candidate"},
                generateName="web-",
                annotations=parent,
                labels={f"{KEY}parent-uid": "1"},
            )
            made |= {"apiVersion": f"{KEY}v1alpha1", "kind": "PodChaperon", "status": {}}
            name = source.ok("POST", CHAPERONS, made, headers=SCHEDULER).body["metadata"]["name"]
            chaperons = (event["object"] for event in events)
            reserved = next(each for each in chaperons if f"{KEY}is-reserved" in each["metadata"]["annotations"])
            assert "conditions" not in reserved["status"]
            allow = {"metadata": {"annotations": {f"{KEY}is-allowed": "true"}}}
            source.ok("PATCH", f"{CHAPERONS}/{name}", allow, sort=MERGE, headers=SCHEDULER)
            running = next(each for each in chaperons if each["status"].get("phase") == "Running")
        assert ("PodScheduled", "True") in [(each["type"], each["status"]) for each in running["status"]["conditions"]]
        assert [each["name"] for each in running["status"]["containerStatuses"]] == ["app"]
        # Admiralty would copy any other annotation to its proxy pod.
        assert all(key.startswith(KEY) for key in running["metadata"]["annotations"])
        assert eventually(lambda: logged(log.PodWritten, pod="web", role="delegate", phase="Running"))
        assert [each.verb for each in logged(log.ChaperonWritten, pod="web", by="proxy-scheduler")] == [
            "create",
            "patch",
        ]

        engine.apply([actions.SetPartition("pool-0", "source", cut=True)])
        eventually(lambda: logged(log.Troubled))
        with pytest.raises(TimeoutError):
            source("GET", CHAPERONS, timeout=0.3)
        assert operator.ok("GET", CHAPERONS).names == [name]
        assert "source" not in {each.cluster for each in records}
    finally:
        last = engine.finish()
    assert [each.count for each in last if (each.cluster, each.component) == ("source", "proxy-scheduler")] == [2]
