"""A bare HTTP client that shows exactly what a server answers, and the manifests that tests send."""

import base64
import http.client
import json
import os
import shutil
import ssl
import time
from contextlib import closing, contextmanager
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

import pytest

MERGE, STRATEGIC, JSON_PATCH = (f"application/{sort}-patch+json" for sort in ("merge", "strategic-merge", "json"))
ELECT = "multicluster.admiralty.io/elect"


class Answer(NamedTuple):
    code: int
    body: dict
    warnings: list

    @property
    def failure(self):
        assert (self.body["kind"], self.body["status"], self.body["code"]) == ("Status", "Failure", self.code)
        return self.code, self.body["reason"]

    @property
    def version(self):
        return self.body["metadata"]["resourceVersion"]

    @property
    def names(self):
        return [item["metadata"]["name"] for item in self.body["items"]]


class Api:
    def __init__(self, server, token, tls):
        self.address, self.token, self.tls = urlsplit(server).netloc, token, tls

    @classmethod
    def of(cls, kubeconfig, context):
        cluster, user = (
            next(entry[key] for entry in kubeconfig[f"{key}s"] if entry["name"] == context)
            for key in ("cluster", "user")
        )
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        return cls(cluster["server"], user["token"], ssl.create_default_context(cadata=authority))

    @contextmanager
    def open(self, method, path, body=None, *, sort="application/json", headers=(), timeout=30, **query):
        with closing(http.client.HTTPSConnection(self.address, context=self.tls, timeout=timeout)) as connection:
            content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
            sent = {"Authorization": f"Bearer {self.token}", "Content-Type": sort, **dict(headers)}
            connection.request(method, f"{path}?{urlencode(query)}", content, sent)
            yield connection.getresponse()

    def __call__(self, method, path, body=None, **options):
        with self.open(method, path, body, **options) as response:
            return Answer(response.status, json.load(response), response.headers.get_all("Warning", []))

    def ok(self, method, path, body=None, **options):
        answer = self(method, path, body, **options)
        assert answer.code < 300, answer.body
        return answer

    @contextmanager
    def watch(self, path, **query):
        with self.open("GET", path, watch="true", **query) as response:
            assert response.status == 200
            yield map(json.loads, response)


def pod(name, spec=(), **metadata):
    containers = [{"name": "app", "image": "nginx", "resources": {"requests": {"cpu": "100m"}}}]
    return thing("Pod", name, **metadata) | {"spec": {"containers": containers, **dict(spec)}}


def job(name, size, **metadata):
    template = {
        "metadata": {"annotations": {"towtank/run-for": "200ms"}},
        "spec": pod("", {"restartPolicy": "Never"})["spec"],
    }
    spec = {"parallelism": size, "completions": size, "backoffLimit": 3, "template": template}
    return thing("Job", name, **metadata) | {"apiVersion": "batch/v1", "spec": spec}


def thing(kind, name, **metadata):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **metadata}}


def eventually(look):
    deadline = time.monotonic() + 60
    while not (seen := look()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return seen


def program(name):
    """From K8S_BIN, or else from PATH. A folder that is named must have it."""
    if folder := os.environ.get("K8S_BIN"):
        return shutil.which(name, path=folder) or pytest.fail(f"K8S_BIN has no {name}")
    return shutil.which(name) or pytest.skip(f"needs {name}, in K8S_BIN or on PATH")
