"""One suite of calls, which an emulated cluster and a real kube-apiserver 1.30 must both pass."""

import ssl
from itertools import count, islice
from pathlib import Path

import pytest
from hypothesis import given

from bench.controlplane import ControlPlane
from tests.towtank.kubeapi.clients import JSON_PATCH, MERGE, STRATEGIC, Api, eventually, pod, program, thing
from tests.towtank.manifests.test_round_trip import FEW, JOBS, NODES, PODS, read_whole
from towtank.manifests.kinds import converters, read, to_apply

pytestmark = pytest.mark.ray
NUMBERS = count()
# No scheduler takes these pods, so only the test changes them.
IDLE = {"schedulerName": "nobody"}


@pytest.fixture(scope="module", params=["emulated", "real"])
def api(request):
    if request.param == "emulated":
        yield request.getfixturevalue("fleet").api("plain")
        return
    with ControlPlane(Path(program("kube-apiserver")).parent) as plane:
        yield Api(plane.server, plane.token, ssl._create_unverified_context())


@pytest.fixture
def here(api):
    """The path of a new namespace."""
    name = f"test-{next(NUMBERS)}"
    api.ok("POST", "/api/v1/namespaces", thing("Namespace", name))
    api.ok("POST", f"/api/v1/namespaces/{name}/serviceaccounts", thing("ServiceAccount", "default"))
    return f"/api/v1/namespaces/{name}"


def seen(events, number):
    return [(event["type"], event["object"]["metadata"]["name"]) for event in islice(events, number)]


def test_discovery_names_the_version_and_the_kinds(api):
    assert [api.ok("GET", "/version").body[key] for key in ("major", "minor")] == ["1", "30"]
    assert api.ok("GET", "/api").body["versions"] == ["v1"]
    assert "networking.k8s.io" in [group["name"] for group in api.ok("GET", "/apis").body["groups"]]
    kinds = {each["name"]: each for each in api.ok("GET", "/api/v1").body["resources"]}
    assert (kinds["pods"]["namespaced"], kinds["nodes"]["namespaced"], kinds["pods"]["shortNames"]) == (
        True,
        False,
        ["po"],
    )
    assert kinds["pods"]["verbs"] == ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"]
    assert kinds["pods/status"]["verbs"] == ["get", "patch", "update"]


def test_errors_are_status_objects(api, here):
    pods = f"{here}/pods"
    api.ok("POST", pods, pod("web", IDLE))
    missing = api("GET", f"{pods}/none")
    assert missing.failure == (404, "NotFound")
    assert (missing.body["message"], missing.body["details"]) == (
        'pods "none" not found',
        {"name": "none", "kind": "pods"},
    )
    assert api("POST", pods, pod("web", IDLE)).failure == (409, "AlreadyExists")
    assert api("POST", "/api/v1/namespaces/none/configmaps", thing("ConfigMap", "a")).failure == (404, "NotFound")
    assert api("POST", pods, pod("Web")).failure == (422, "Invalid")
    assert api("POST", pods, pod("a", {"containers": []})).failure == (422, "Invalid")
    assert api("POST", pods, pod("a", labels={"app": "not valid"})).failure == (422, "Invalid")
    assert api("POST", pods, pod("a", {"serviceAccountName": "none"})).failure == (403, "Forbidden")
    assert api("POST", pods, pod("a", namespace="other")).failure == (400, "BadRequest")
    assert api("POST", pods, thing("Secret", "a")).failure == (400, "BadRequest")
    assert api("POST", pods, b"{").failure == (400, "BadRequest")
    assert api("POST", pods, b"text", sort="text/plain").failure == (415, "UnsupportedMediaType")
    assert api("PUT", f"{pods}/web", pod("other")).failure == (400, "BadRequest")
    assert api("PUT", pods, pod("web")).failure == (405, "MethodNotAllowed")
    assert api("GET", pods, labelSelector="a in b").failure == (400, "BadRequest")
    assert api("GET", pods, fieldSelector="spec.colour=red").failure == (400, "BadRequest")
    assert api("GET", pods, headers={"Accept": "text/html"}).failure == (406, "NotAcceptable")
    assert api("GET", pods, headers={"Authorization": "Bearer wrong"}).failure == (401, "Unauthorized")
    assert api.ok("GET", pods).names == ["web"]


def test_unknown_fields_of_a_pod_are_a_warning_or_an_error_as_asked(api, here):
    misspelt = pod("web", IDLE | {"nodeSelecter": {"a": "b"}})
    assert api("POST", f"{here}/pods", misspelt, fieldValidation="Strict").failure == (400, "BadRequest")
    [warning] = api.ok("POST", f"{here}/pods", misspelt).warnings
    assert "nodeSelecter" in warning


def test_fields_that_have_no_bearing_on_scheduling_survive(api, here):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "1234"}
    env, toleration = (
        [{"name": "GREETING", "value": "héllo"}],
        {"key": "a", "operator": "Exists", "effect": "NoExecute"},
    )
    spec = IDLE | {
        "containers": [{"name": "app", "image": "nginx:1", "env": env}, {"name": "side", "image": "envoy"}],
        "tolerations": [toleration | {"tolerationSeconds": 7}],
        "hostname": "front",
    }
    name = api.ok("POST", f"{here}/pods", pod("", spec, generateName="web-", ownerReferences=[owner])).body["metadata"][
        "name"
    ]
    api.ok("PATCH", f"{here}/pods/{name}", {"metadata": {"labels": {"a": "b"}}}, sort=MERGE)
    stored = api.ok("GET", f"{here}/pods/{name}").body
    assert (name[:4], len(name), stored["metadata"]["generateName"]) == ("web-", 9, "web-")
    assert (stored["metadata"]["ownerReferences"], "annotations" in stored["metadata"]) == ([owner], False)
    assert [(each["image"], each.get("env")) for each in stored["spec"]["containers"]] == [
        ("nginx:1", env),
        ("envoy", None),
    ]
    assert (stored["spec"]["tolerations"][0], stored["spec"]["hostname"]) == (spec["tolerations"][0], "front")
    assert (stored["spec"]["restartPolicy"], stored["status"]["phase"]) == ("Always", "Pending")


def test_the_kinds_that_admiraltys_agent_follows_are_stored(api, here):
    api.ok("POST", f"{here}/secrets", thing("Secret", "key") | {"stringData": {"a": "b"}})
    secret = api.ok("GET", f"{here}/secrets/key").body
    assert (secret["data"], secret["type"], "stringData" in secret) == ({"a": "Yg=="}, "Opaque", False)
    api.ok(
        "POST",
        f"{here}/services",
        thing("Service", "web") | {"spec": {"ports": [{"port": 80}], "selector": {"a": "b"}}},
    )
    assert api.ok("GET", f"{here}/services/web").body["spec"]["selector"] == {"a": "b"}
    ingresses = here.replace("/api/v1", "/apis/networking.k8s.io/v1") + "/ingresses"
    spec = {"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}}
    api.ok("POST", ingresses, {"metadata": {"name": "web"}, "spec": spec})
    assert [each["spec"] for each in api.ok("GET", ingresses).body["items"]] == [spec]


def test_lists_select_by_labels_and_fields(api, here):
    for name, labels in {"a": {"app": "web", "tier": "1"}, "b": {"app": "db"}, "c": {}}.items():
        api.ok("POST", f"{here}/pods", pod(name, IDLE, labels=labels))
    by_labels = {"app=web": "a", "app!=web": "bc", "app in (web, db),!tier": "b", "app": "ab", "app notin (db)": "ac"}
    for selector, names in by_labels.items():
        assert api.ok("GET", f"{here}/pods", labelSelector=selector).names == list(names)
    for selector, names in {
        "metadata.name!=a": "bc",
        "status.phase=Pending,spec.nodeName=": "abc",
        "spec.nodeName=x": "",
    }.items():
        assert api.ok("GET", f"{here}/pods", fieldSelector=selector).names == list(names)
    everywhere = api.ok("GET", "/api/v1/pods", fieldSelector=f"metadata.namespace={here.rpartition('/')[2]}")
    assert everywhere.names == ["a", "b", "c"]


def test_the_pages_of_a_list_are_one_snapshot(api, here):
    maps = f"{here}/configmaps"
    for name in "abc":
        api.ok("POST", maps, thing("ConfigMap", name))
    first = api.ok("GET", maps, limit=2)
    api.ok("DELETE", f"{maps}/c")
    api.ok("POST", maps, thing("ConfigMap", "d"))
    second = api.ok("GET", maps, limit=2, **{"continue": first.body["metadata"]["continue"]})
    assert (first.names, first.body["metadata"]["remainingItemCount"]) == (["a", "b"], 1)
    assert (second.names, second.version, second.body["metadata"].get("continue")) == (["c"], first.version, None)


def test_an_update_needs_the_latest_version_and_one_that_changes_nothing_keeps_it(api, here):
    path = f"{here}/configmaps/a"
    first = api.ok("POST", f"{here}/configmaps", thing("ConfigMap", "a") | {"data": {"x": "1", "y": "1"}})
    second = api.ok("PUT", path, first.body | {"data": {"x": "2"}})
    assert (first.code, second.body["data"], int(second.version) > int(first.version)) == (201, {"x": "2"}, True)
    assert api("PUT", path, first.body).failure == (409, "Conflict")
    assert api("PATCH", path, {"metadata": {"resourceVersion": first.version}}, sort=MERGE).failure == (409, "Conflict")
    assert api.ok("PUT", path, second.body).version == second.version
    assert api.ok("PATCH", path, {"data": {"x": "2"}}, sort=MERGE).version == second.version


def test_status_is_written_apart_from_the_rest(api, here):
    path = f"{here}/pods/web"
    created = api.ok("POST", f"{here}/pods", pod("web", IDLE) | {"status": {"phase": "Failed"}}).body
    assert created["status"]["phase"] == "Pending"
    assert api.ok("PUT", path, created | {"status": {"phase": "Failed"}}).body["status"]["phase"] == "Pending"
    status = {"phase": "Pending", "message": "hello", "conditions": [{"type": "example.com/Gate", "status": "True"}]}
    api.ok("PUT", f"{path}/status", created | {"status": status, "spec": created["spec"] | {"hostname": "other"}})
    more = {"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}}
    api.ok("PATCH", f"{path}/status", more, sort=STRATEGIC)
    stored = api.ok("PATCH", path, {"metadata": {"labels": {"a": "b"}}}, sort=MERGE).body
    assert [each["type"] for each in stored["status"]["conditions"]] == ["PodScheduled", "example.com/Gate"]
    assert (stored["status"]["message"], "hostname" in stored["spec"]) == ("hello", False)


def test_patches_merge_in_three_ways(api, here):
    path, containers = f"{here}/pods/web", [{"name": "a", "image": "one"}, {"name": "b", "image": "two"}]
    api.ok(
        "POST",
        f"{here}/pods",
        pod("web", IDLE | {"containers": containers}, labels={"x": "1", "y": "1"}, finalizers=["a.io/a"]),
    )

    def patched(patch, sort):
        return api.ok("PATCH", path, patch, sort=sort).body

    assert patched({"metadata": {"labels": {"x": None, "z": "1"}}}, MERGE)["metadata"]["labels"] == {"y": "1", "z": "1"}
    assert patched([{"op": "remove", "path": "/metadata/labels/y"}], JSON_PATCH)["metadata"]["labels"] == {"z": "1"}
    assert api("PATCH", path, [{"op": "test", "path": "/kind", "value": "x"}], sort=JSON_PATCH).failure == (
        422,
        "Invalid",
    )
    image = {"spec": {"containers": [{"name": "b", "image": "new"}]}}
    assert [each["image"] for each in patched(image, STRATEGIC)["spec"]["containers"]] == ["one", "new"]
    assert api("PATCH", path, image, sort=MERGE).failure == (422, "Invalid")
    assert api("PATCH", path, {"spec": {"nodeSelector": {"a": "b"}}}, sort=MERGE).failure == (422, "Invalid")
    assert patched({"metadata": {"finalizers": ["a.io/b"]}}, STRATEGIC)["metadata"]["finalizers"] == [
        "a.io/b",
        "a.io/a",
    ]
    dropped = {"metadata": {"$deleteFromPrimitiveList/finalizers": ["a.io/a"]}}
    assert patched(dropped, STRATEGIC)["metadata"]["finalizers"] == ["a.io/b"]


def test_a_dry_run_answers_and_changes_nothing(api, here):
    pods = f"{here}/pods"
    before = api.ok("POST", pods, pod("web", IDLE))
    assert api.ok("POST", pods, pod("other", IDLE), dryRun="All").body["status"]["phase"] == "Pending"
    assert api("POST", pods, pod("other", {"serviceAccountName": "none"}), dryRun="All").failure == (403, "Forbidden")
    labelled = api.ok("PATCH", f"{pods}/web", {"metadata": {"labels": {"a": "b"}}}, sort=MERGE, dryRun="All")
    assert labelled.body["metadata"]["labels"] == {"a": "b"}
    api.ok("DELETE", f"{pods}/web", {"dryRun": ["All"]})
    assert [each["metadata"] for each in api.ok("GET", pods).body["items"]] == [before.body["metadata"]]


def test_deletion_respects_preconditions_finalizers_and_selectors(api, here):
    maps = f"{here}/configmaps"
    api.ok("POST", maps, thing("ConfigMap", "held", finalizers=["a.io/hold"]))
    for name in "abc":
        api.ok("POST", maps, thing("ConfigMap", name, labels={"keep": str(name == "c")}))
    assert api("DELETE", f"{maps}/a", {"preconditions": {"uid": "other"}}).failure == (409, "Conflict")
    assert api.ok("DELETE", maps, labelSelector="keep=False").names == ["a", "b"]
    assert api.ok("DELETE", f"{maps}/c").body["status"] == "Success"
    assert "deletionTimestamp" in api.ok("DELETE", f"{maps}/held").body["metadata"]
    assert api.ok("GET", maps).names == ["held"]
    api.ok("PATCH", f"{maps}/held", {"metadata": {"finalizers": None}}, sort=MERGE)
    assert api.ok("GET", maps).names == []


def test_a_pod_is_bound_once(api, here):
    api.ok("POST", f"{here}/pods", pod("web", IDLE))
    binding = thing("Binding", "web") | {"target": {"kind": "Node", "name": "node"}}
    assert api("POST", f"{here}/pods/web/binding", binding).code == 201
    assert api.ok("GET", f"{here}/pods/web").body["spec"]["nodeName"] == "node"
    assert api("POST", f"{here}/pods/web/binding", binding).failure == (409, "Conflict")


def test_a_watch_starts_with_what_exists_or_resumes_from_a_version(api, here):
    maps = f"{here}/configmaps"
    start = api.ok("POST", maps, thing("ConfigMap", "old", labels={"on": "yes"})).version
    with api.watch(maps, labelSelector="on") as events:
        assert seen(events, 1) == [("ADDED", "old")]
        api.ok("POST", maps, thing("ConfigMap", "new"))
        for labels in ({"on": "yes"}, {"on": "still"}, {"on": None}):
            api.ok("PATCH", f"{maps}/new", {"metadata": {"labels": labels}}, sort=MERGE)
        api.ok("DELETE", f"{maps}/old")
        assert seen(events, 4) == [("ADDED", "new"), ("MODIFIED", "new"), ("DELETED", "new"), ("DELETED", "old")]
    with api.watch(maps, resourceVersion=start) as events:
        resumed = list(islice(events, 5))
    assert seen(resumed, 5) == [("ADDED", "new"), *[("MODIFIED", "new")] * 3, ("DELETED", "old")]
    versions = [int(event["object"]["metadata"]["resourceVersion"]) for event in resumed]
    assert versions == sorted(set(versions))


def test_pods_come_as_a_table(api, here):
    api.ok("POST", f"{here}/pods", pod("web", IDLE))
    table = api.ok("GET", f"{here}/pods", headers={"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}).body
    columns = [(each["name"], each["priority"]) for each in table["columnDefinitions"]]
    assert columns[:7] == [
        ("Name", 0),
        ("Ready", 0),
        ("Status", 0),
        ("Restarts", 0),
        ("Age", 0),
        ("IP", 1),
        ("Node", 1),
    ]
    [row] = table["rows"]
    assert (row["cells"][:4], row["object"]["kind"]) == (["web", "0/1", "Pending", "0"], "PartialObjectMetadata")


def test_a_body_over_three_mebibytes_is_refused(api, here):
    large = thing("ConfigMap", "large") | {"data": {"a": "x" * 3 * 2**20}}
    assert api("POST", f"{here}/configmaps", large).failure == (413, "RequestEntityTooLarge")
    assert api.ok("GET", f"{here}/configmaps").names == []


def test_whatever_is_made_ready_to_apply_is_accepted(api, here):
    def create(manifest, **query):
        version, converter = manifest["apiVersion"], converters()[manifest["kind"]]
        scope = here.removeprefix("/api/v1") if converter.model.namespaced else ""
        manifest["metadata"].pop("namespace", None)
        path = f"/{'apis' if '/' in version else 'api'}/{version}{scope}/{converter.plural}"
        answer = api("POST", path, manifest, fieldValidation="Strict", **query)
        # Admission takes a moment to hear of a new class.
        assert answer.code in (201, 409) or "no PriorityClass" in answer.body["message"], answer.body
        return answer.code == 201 and answer.body

    @FEW
    @given(PODS | JOBS | NODES)
    def accepts(written):
        [model] = read_whole([written])
        *needed, manifest = to_apply(model)
        for each in needed:
            create(each)
        stored = read(eventually(lambda: create(manifest, dryRun="All")))
        if written["kind"] == "Pod":
            assert (stored.spec.priority, stored.spec.requests) == (model.spec.priority, model.spec.requests)
            # Kubernetes' own classes, which alone may have such priorities, always preempt.
            assert stored.spec.never_preempts == (model.spec.never_preempts and model.spec.priority < 10**9)

    accepts()
