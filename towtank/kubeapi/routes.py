"""One cluster's HTTP API: it finds out who calls, and what they ask for."""

import random
from collections.abc import Awaitable, Callable

import msgspec
from aiohttp import web
from msgspec.structs import replace

from towtank.actors.actor import ActorContext
from towtank.clusters.kube.api.messages import Verb
from towtank.clusters.kube.link import LOOPBACK_LATENCY
from towtank.clusters.kube.objects import Job, Object, Pod
from towtank.clusters.kube.objects.job import REPLACEMENTS_ARE_NEW
from towtank.kubeapi import discovery, patches, requests
from towtank.kubeapi.answers import Form, Pages, Snapshot, respond
from towtank.kubeapi.callers import Caller
from towtank.kubeapi.credentials import Credentials
from towtank.kubeapi.history import History, Revision
from towtank.kubeapi.requests import Subject, as_manifest, body_of
from towtank.kubeapi.resource import Resource, served_systems
from towtank.kubeapi.selectors import Selection
from towtank.kubeapi.status import StatusError, bad_request, status
from towtank.kubeapi.submissions import GROUP, Transcript, log_submission
from towtank.kubeapi.verbs import Verbs, Write
from towtank.kubeapi.watches import Watch
from towtank.manifests.converter import metadata_of
from towtank.manifests.fields import Json, Remarks, dig, typed, unmodelled_warnings

# Without vowels, so that a generated name spells no word.
_SUFFIX_LETTERS, _SUFFIX_LENGTH, _LONGEST_STEM = "bcdfghjklmnpqrstvwxz2456789", 5, 58


class _DeleteOptions(msgspec.Struct, rename="camel"):
    preconditions: dict[str, str] = {}
    dry_run: list[str] = []


class ClusterApi:
    def __init__(
        self,
        context: ActorContext,
        cluster: str,
        credentials: Credentials,
        take_name: Callable[[str, int], Awaitable[str]],
        transcript: Transcript,
    ) -> None:
        """`take_name` gives a new pod, or a Job of that many, its name in the run."""
        self._context, self._cluster, self._credentials, self._take_name = context, cluster, credentials, take_name
        self._history = History(context.control_planes[cluster].server.store)
        self._verbs, self._pages = Verbs(context, cluster, self._history, transcript), Pages()
        self.callers: dict[tuple[str, str], Caller] = {}

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            caller, path = self._identify(request), request.path.strip("/")
            if request.method == "GET" and (document := discovery.documents().get(path)) is not None:
                return respond(await caller.call("get", None, path, lambda: document))
            return await self._route(request, caller, requests.subject_of(path))
        except StatusError as error:
            return respond(error.manifest(), error.code)

    def _identify(self, request: web.BaseRequest) -> Caller:
        source = self._credentials.source_of(request.headers.get("Authorization", ""))
        component = "operator"
        if source:
            # Admiralty's two programs share a Target's token. client-go sends the name of the program's file.
            program = request.headers.get("User-Agent", "").partition("/")[0]
            component = "proxy-scheduler" if "scheduler" in program else "admiralty-agent"
        if (caller := self.callers.get((source, component))) is None:
            caller = Caller(
                self._context, self._cluster, source or self._cluster, component, self._latency_from(source)
            )
            self.callers[source, component] = caller
        return caller

    def _latency_from(self, source: str) -> float:
        fleet = self._context.fleet
        links = (*fleet.links, *(link for _, action in fleet.timeline for link in getattr(action, "links", ())))
        found = (link.latency for link in links if (link.source, link.target) == (source, self._cluster))
        return next(found, LOOPBACK_LATENCY)

    async def _route(self, request: web.BaseRequest, caller: Caller, subject: Subject) -> web.StreamResponse:
        resource, namespace, name, subresource = subject
        whole_scope = bool(namespace) == resource.model.namespaced
        match request.method:
            case "GET" if subresource != "binding":
                return await self._read(request, caller, subject)
            case _ if resource.read_only or (subresource and resource.read_only_status):
                raise StatusError("MethodNotAllowed", "only the emulated fleet's own controllers write this")
            case "POST" if subresource == "binding":
                return await self._bind(request, caller, subject)
            case "POST" if not name and whole_scope:
                return await self._create(request, caller, subject)
            case "PUT" | "PATCH" if name and subresource != "binding":
                return await self._update(request, caller, subject)
            case "DELETE" if not subresource and whole_scope:
                return await self._delete(request, caller, subject)
        raise StatusError("MethodNotAllowed", "the server does not allow this method on the requested resource")

    async def _read(self, request: web.BaseRequest, caller: Caller, subject: Subject) -> web.StreamResponse:
        resource, namespace, name, _ = subject
        form, verbs = Form(request, resource), self._verbs
        if name:
            return respond(
                form.one(await caller.call("get", resource, name, lambda: verbs.get(resource, namespace, name)))
            )
        selection = _selection(request, subject)
        if requests.flag(request, "watch"):
            watch = Watch(request, caller, self._history, resource, selection)
            return await watch.serve(lambda: verbs.find(resource, selection))
        wanted, limit = requests.number(request, "resourceVersion"), requests.number(request, "limit")

        def snapshot() -> Snapshot:
            newest = self._history.revision
            if wanted > newest:
                details = {"causes": [{"reason": "ResourceVersionTooLarge", "message": "Too large resource version"}]}
                raise StatusError("Timeout", f"Too large resource version: {wanted}, current: {newest}", details)
            if request.query.get("resourceVersionMatch") != "Exact":
                return Snapshot(newest, verbs.find(resource, selection))
            if self._history.collections[resource.kind].since(wanted):
                raise StatusError("Expired", f"too old resource version: {wanted} ({newest})")
            return Snapshot(wanted, verbs.find(resource, selection))

        token = request.query.get("continue", "")
        page = await caller.call("list", resource, "", lambda: self._pages.page(resource, snapshot, limit, token))
        return respond(await form.many(*page))

    async def _create(self, request: web.BaseRequest, caller: Caller, subject: Subject) -> web.Response:
        resource, namespace, _, _ = subject
        form = Form(request, resource)
        manifest = as_manifest(await body_of(request), resource.api_version, resource.kind)
        with resource.validating(manifest):
            meta = metadata_of(manifest)
        if namespace and meta.namespace not in ("", namespace):
            raise bad_request("the namespace of the provided object does not match the namespace sent on the request")
        name = meta.name
        if not name and meta.generate_name:
            name = meta.generate_name[:_LONGEST_STEM] + "".join(random.choices(_SUFFIX_LETTERS, k=_SUFFIX_LENGTH))
        manifest["metadata"] |= {"name": name, "namespace": namespace}
        # A kubelet registers its node with a status.
        with_status = resource.kind == "Node"
        if resource.has_status and not with_status:
            manifest.pop("status", None)
        remarks, systems = Remarks(), served_systems().values()
        thing, write = resource.read(manifest, remarks), _write(request, caller, "create", subject._replace(name=name))
        warnings = _warnings(request, resource, remarks)
        submitted = isinstance(thing, Pod | Job) and not write.dry_run
        if isinstance(thing, Pod):
            nodes = self._history.collections["Node"].table.objects.values()
            warnings += [warning for system in systems for warning in system.warnings(thing, nodes)]
        if submitted and self._history.collections[resource.kind].get(namespace, name) is None:
            pods = thing.pod_sets[0].total if isinstance(thing, Job) else 1
            thing = replace(thing, name=await self._take_name(name, pods))
        thing = resource.keeping(thing, manifest)
        cluster = self._context.fleet.by_name[self._cluster]
        if isinstance(thing, Job) and any(system.places_each_pod(thing, cluster) for system in systems):
            # Its lost pods are counted as those of a scenario's Job are, so that a replay has the same rows.
            thing = replace(thing, annotations={**thing.annotations, REPLACEMENTS_ARE_NEW: GROUP})
        if with_status:
            thing = resource.keeping(thing, manifest, status=True)

        def create(thing: Object = thing) -> Revision:
            self._verbs.check_vacant(write)
            if submitted and isinstance(thing, Pod | Job):
                log_submission(self._context, self._cluster, thing)
            return self._verbs.create(write, thing)

        return respond(form.one(await caller.call("create", resource, thing.name, create, thing=thing)), 201, warnings)

    async def _update(self, request: web.BaseRequest, caller: Caller, subject: Subject) -> web.Response:
        resource, _, name, subresource = subject
        form, verb = Form(request, resource), "update_status" if subresource else "update"
        if request.method == "PATCH":
            verb, patch = "patch", await body_of(request, patches.patch_types(resource))
            requests.without_nulls(patch)
            apply = patches.patcher(request.content_type, patch)
        else:
            body = await body_of(request)
            apply = lambda stored: body  # noqa: E731
        write, warnings = _write(request, caller, verb, subject), []  # type: ignore[arg-type]

        def change(stored: Json) -> Json:
            manifest = as_manifest(apply(stored), resource.api_version, resource.kind)
            if not subresource:
                remarks = Remarks(invalid={})
                resource.read(manifest, remarks)
                warnings.extend(_warnings(request, resource, remarks))
            return manifest

        written = await caller.call(
            write.verb, resource, name, lambda: self._verbs.update(write, change, status=bool(subresource))
        )
        return respond(form.one(written), 200, warnings)

    async def _bind(self, request: web.BaseRequest, caller: Caller, subject: Subject) -> web.Response:
        binding, write = as_manifest(await body_of(request), "v1", "Binding"), _write(request, caller, "bind", subject)
        node, uid = dig(binding, "target", "name"), str(binding["metadata"].get("uid", ""))
        if not node or not isinstance(node, str):
            raise bad_request("target.name: Required value")
        await caller.call("bind", subject.resource, subject.name, lambda: self._verbs.bind(write, node, uid))
        return respond(status("Success") | {"code": 201}, 201)

    async def _delete(self, request: web.BaseRequest, caller: Caller, subject: Subject) -> web.Response:
        resource, _, name, _ = subject
        form, body = Form(request, resource), {"options": requests.without_nulls(await body_of(request))}
        with resource.validating(body):
            options = typed(body, _DeleteOptions, "options")
        write = _write(request, caller, "delete" if name else "delete_collection", subject, options.dry_run)
        if not name:
            selection = _selection(request, subject)
            found = await caller.call(write.verb, resource, "", lambda: self._verbs.delete_all(write, selection))
            return respond(await form.many(found, {"resourceVersion": str(self._history.revision)}))
        uid, version = (options.preconditions.get(key, "") for key in ("uid", "resourceVersion"))
        last = await caller.call(write.verb, resource, name, lambda: self._verbs.delete(write, uid, version))
        if last.thing.finalizers or resource.kind in ("Pod", "Namespace", "Service"):
            return respond(form.one(last))
        return respond(status("Success", resource.details(name) | {"uid": last.thing.uid}))


def _selection(request: web.BaseRequest, subject: Subject) -> Selection:
    query = request.query
    return Selection(
        subject.resource, subject.namespace, query.get("labelSelector", ""), query.get("fieldSelector", "")
    )


def _write(
    request: web.BaseRequest, caller: Caller, verb: Verb, subject: Subject, dry_run: list[str] | None = None
) -> Write:
    stages = dry_run or request.query.getall("dryRun", [])
    if any(stage != "All" for stage in stages):
        raise StatusError("Invalid", 'dryRun: Unsupported value: supported values: "All"')
    return Write(caller.address, verb, subject.resource, subject.namespace, subject.name, bool(stages))


def _warnings(request: web.BaseRequest, resource: Resource, remarks: Remarks) -> list[str]:
    """kubectl asks for strict validation, where an unknown field is an error."""
    unknown = [f'unknown field "{key:.100}"' for key in list(remarks.unknown)[:10]]
    level = request.query.get("fieldValidation")
    if unknown and level == "Strict":
        raise bad_request(f"{resource.kind} cannot be handled: strict decoding error: {', '.join(unknown)}")
    return [*unmodelled_warnings({"unmodelled": remarks.unmodelled}), *unknown * (level != "Ignore")]
