"""What a client does through the Kubernetes API shows in the result folder."""

import grpc
import pytest

from tests.support import records, run
from tests.towtank.kubeapi.clients import ELECT, eventually, job, pod
from towtank.actors.generated import service_pb2 as pb
from towtank.actors.generated.service_pb2_grpc import FleetStub
from towtank.analysis.reader import SavedRun
from towtank.clusters.fleet import log

PODS = "/api/v1/namespaces/default/pods"


@pytest.mark.ray
def test_applied_pods_are_submitted_pods_even_when_a_name_is_used_again(serve, tmp_path):
    with (
        serve(tmp_path) as fleet,
        grpc.insecure_channel(fleet.service.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        source, plain, service = fleet.api("source"), fleet.api("plain"), FleetStub(channel)
        assert fleet.kubeconfig.stat().st_mode & 0o777 == 0o600

        def create(api, manifest, phase="Running"):
            assert api.ok("POST", PODS, manifest).body["metadata"]["name"] == "web"
            eventually(lambda: api.ok("GET", f"{PODS}/web").body["status"]["phase"] == phase)

        service.SubmitPod(pb.SubmitPodRequest(pod=pb.Pod(name="web.2", cluster="shaky")))
        create(source, pod("web", annotations={ELECT: ""}))
        # A replay draws other timings, and may need one more poll to schedule it.
        running = service.GetStats(pb.GetStatsRequest()).now
        eventually(lambda: service.GetStats(pb.GetStatsRequest()).now > running + 4)
        source.ok("DELETE", f"{PODS}/web")
        eventually(lambda: not source.ok("GET", PODS).names)
        create(source, pod("web", {"hostname": "a-secret"}, annotations={ELECT: ""}))
        create(plain, pod("web", annotations={"towtank/run-for": "200ms", "towtank/starts-in": "50ms"}), "Succeeded")
        updates = service.WatchPods(pb.WatchPodsRequest(prefix="web.4"), timeout=180)
        assert any(each.HasField("finished") for update in updates for each in update.pods)
        jobs = "/apis/batch/v1/namespaces/default/jobs"
        plain.ok("POST", jobs, job("train", 2))
        updates = service.WatchPods(pb.WatchPodsRequest(prefix="train-1"), timeout=180)
        assert any(each.HasField("finished") for update in updates for each in update.pods)
        fleet.service.stop()

    saved, replayed = SavedRun(fleet.out), run(fleet.out)
    for pods in (saved.pods, replayed.pods):
        assert {
            name: (row.source, row.group, bool(row.scheduled), bool(row.deleted)) for name, row in pods.items()
        } == {
            "web": ("source", "kubectl", True, True),
            "web.2": ("shaky", "submitted", True, False),
            "web.3": ("source", "kubectl", True, False),
            "web.4": ("plain", "kubectl", True, False),
            "train-0": ("plain", "kubectl", True, False),
            "train-1": ("plain", "kubectl", True, False),
        }
    assert (saved.findings, saved.partial) == ([], False)
    assert {each.cluster for each in records(replayed, log.ChaperonWritten, pod="web.3")} == {"pool-0", "pool-1"}
    assert not any("a-secret" in repr(record) for record in saved.records())
