"""Real kubectl, and the official Python client, against a served fleet."""

import json
import os
import subprocess
from contextlib import closing

import pytest
import yaml
from kubernetes import client, config, watch

from tests.towtank.kubeapi.clients import ELECT, eventually, job, pod, program, thing

pytestmark = pytest.mark.ray


class Kubectl:
    def __init__(self, path, kubeconfig, cache):
        self._command = [path, f"--kubeconfig={kubeconfig}", f"--cache-dir={cache}"]
        # It must meet neither a proxy nor the user's own preferences.
        self._options = {"text": True, "env": {"HOME": str(cache), "PATH": os.environ["PATH"]}}

    def __call__(self, words, manifest=None):
        given = manifest and json.dumps(manifest)
        done = subprocess.run(
            [*self._command, *words.split()], input=given, capture_output=True, timeout=90, **self._options
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def rows(self, words):
        return [line.split() for line in self(f"{words} --no-headers --ignore-not-found").splitlines()]

    def follow(self, words):
        return subprocess.Popen([*self._command, *words.split()], stdout=subprocess.PIPE, **self._options)


@pytest.fixture(params=["older", "newer"])
def kubectl(request, fleet, tmp_path):
    if request.param == "older":
        return Kubectl(program("kubectl"), fleet.kubeconfig, tmp_path)
    return Kubectl(os.environ.get("NEWER_KUBECTL") or pytest.skip("needs NEWER_KUBECTL"), fleet.kubeconfig, tmp_path)


def test_kubectl_follows_a_pod_from_the_source_to_a_target_and_deletes_it(kubectl):
    assert kubectl("config get-contexts -o name").split() == ["plain", "pool-0", "pool-1", "shaky", "source"]
    for node in ("node-0", "node-1"):
        assert kubectl(f"--context pool-1 cordon {node}") == f"node/{node} cordoned\n"
    assert [row[1] for row in kubectl.rows("--context pool-1 get nodes")] == ["Ready,SchedulingDisabled"] * 2

    web = pod("web", annotations={ELECT: ""}, labels={"app": "web"})
    assert kubectl("apply -f -", web) == "pod/web created\n"
    assert kubectl("wait pod/web --for condition=Ready --timeout 60s") == "pod/web condition met\n"
    [row] = kubectl.rows("get pods -A -l app=web -o wide")
    assert (row[:4], row[7]) == (["default", "web", "1/1", "Running"], "admiralty-default-pool-0")
    assert "Successfully assigned default/web to admiralty-default-pool-0" in kubectl("describe pod web")

    [chaperon] = yaml.safe_load(kubectl("--context pool-0 get podchaperons -o yaml"))["items"]
    assert (chaperon["spec"]["containers"], chaperon["status"]["phase"]) == (web["spec"]["containers"], "Running")
    assert chaperon["metadata"]["name"] in kubectl("--context pool-0 describe nodes")

    assert kubectl("apply -f -", web) == "pod/web unchanged\n"
    web["spec"]["containers"][0]["image"] = "nginx:2"
    assert kubectl("apply -f -", web) == "pod/web configured\n"
    with kubectl.follow("get pods -w --no-headers --show-labels") as watching:
        try:
            assert watching.stdout.readline().split()[-1] == "app=web"
            kubectl("label pod web tier=front")
            assert watching.stdout.readline().split()[-1] == "app=web,tier=front"
        finally:
            watching.kill()
    assert kubectl("get pod web -o jsonpath={.spec.containers[0].image}") == "nginx:2"

    assert kubectl("delete pod web").startswith('pod "web" deleted')
    eventually(lambda: not kubectl.rows("--context pool-0 get podchaperons,pods"))
    kubectl("--context pool-1 uncordon node-0 node-1")


def test_kubectl_describes_why_a_pod_waits_and_lists_every_kind(kubectl):
    kubectl("--context plain apply -f -", pod("picky", {"nodeSelector": {"zone": "none"}}))
    kubectl("--context plain wait pod/picky --for condition=PodScheduled=False")
    assert (
        "didn't match Pod's node affinity/selector" in kubectl("--context plain describe pod picky").split("Events:")[1]
    )
    kinds = ",".join(kubectl("api-resources -o name").split())
    assert "pod/picky" in kubectl(f"--context plain get {kinds} -A -o wide")
    kubectl("--context plain delete pod picky")


def test_kubectl_applies_a_job_that_kueue_admits_and_one_that_it_cannot(kubectl):
    queued = {"kueue.x-k8s.io/queue-name": "team"}
    for manifest in (job("large", 11, labels=queued), job("small", 2, labels=queued)):
        kubectl("--context plain apply -f -", manifest)
    kubectl("--context plain wait job/small --for condition=Complete --timeout 60s")
    assert kubectl("--context plain apply -f -", manifest) == "job.batch/small unchanged\n"
    jobs = kubectl.rows("--context plain get jobs")
    assert [row[:3] for row in jobs] == [["large", "Suspended", "0/11"], ["small", "Complete", "2/2"]]
    assert [row[1:4] for row in kubectl.rows("--context plain get workloads")] == [
        ["team", "<none>", "False"],
        ["team", "team", "True"],
    ]
    assert "default: cpu=1" in kubectl("--context plain get clusterqueues")
    assert "insufficient quota" in kubectl("--context plain describe jobs,workloads")
    assert kubectl("--context plain get pods -o jsonpath={.items[*].spec.containers[*].image}") == "nginx nginx"
    kubectl("--context plain delete jobs --all")
    eventually(lambda: not kubectl.rows("--context plain get pods,workloads"))


def test_the_official_python_client_works(fleet):
    with config.new_client_from_config(str(fleet.kubeconfig), "plain", persist_config=False) as connection:
        core = client.CoreV1Api(connection)
        assert client.VersionApi(connection).get_code().minor == "30"
        assert core.read_node("node").status.allocatable["cpu"] == "4"
        core.create_namespace(thing("Namespace", "python"))
        spec = client.V1PodSpec(containers=[client.V1Container(name="app", image="nginx")])
        core.create_namespaced_pod("python", client.V1Pod(metadata=client.V1ObjectMeta(name="py"), spec=spec))
        with closing(watch.Watch().stream(core.list_namespaced_pod, "python", timeout_seconds=60)) as events:
            pods = (event["object"] for event in events)
            assert next(each for each in pods if each.status.phase == "Running").spec.node_name == "node"
        assert core.patch_namespaced_pod("py", "python", {"metadata": {"labels": {"a": "b"}}}).metadata.labels == {
            "a": "b"
        }
        assert [each.reason for each in core.list_namespaced_event("python").items] == ["Scheduled", "Started"]
        core.delete_namespace("python")
        with pytest.raises(client.ApiException) as caught:
            core.read_namespaced_pod("py", "python")
        assert caught.value.status == 404
        # Closing the client leaves its sockets to the garbage collector, which would warn of them in some later test.
        connection.rest_client.pool_manager.connection_from_url(connection.configuration.host).close()
