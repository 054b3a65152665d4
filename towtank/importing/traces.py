"""Nodes and pods from CSV: Alibaba's openb trace, and the plain form that docs/import.md describes."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from towtank.clusters.kube.objects import Node
from towtank.clusters.kube.objects.quantity import parse_amount
from towtank.errors import InputError
from towtank.files.tables import Row, Table, column_key
from towtank.importing.manifest import Notes
from towtank.importing.nodes import GPU, with_kubelet_labels
from towtank.importing.shapes import PodShape, Submission
from towtank.manifests.core import LARGEST_JOB
from towtank.manifests.fields import Json, present
from towtank.manifests.names import is_object_name, label_key, label_value, namespace_name, object_name
from towtank.manifests.values import parse_duration, quantities
from towtank.scenario.values import MAX_NODES, MAX_PODS, numbered

GPU_MODEL = "nvidia.com/gpu.product"

# For each column: its resource, and the unit of its values if they are plain numbers.
_RESOURCES = {
    "cpu": ("cpu", ""),
    "cpu_milli": ("cpu", "m"),
    "memory": ("memory", ""),
    "memory_mib": ("memory", "Mi"),
    "gpu": (GPU, ""),
    "num_gpu": (GPU, ""),
}
_NODE_COLUMNS = ("name", "sn", "count", "pods", "labels", "model")
_POD_COLUMNS = (
    *("name", "count", "at", "run_for", "priority", "namespace", "service_account", "node_selector", "queue", "gang"),
    *("pods", "priority_class"),
    *("gpu_milli", "gpu_spec", "qos", "pod_phase", "creation_time", "deletion_time", "scheduled_time"),
)
COLUMNS = (*_RESOURCES, *_NODE_COLUMNS, *_POD_COLUMNS)
_KEEPS_RUNNING = "if the pod keeps running for ever"
# A date, or seconds since 1970.
_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d|\d{10}(\.\d*)?$")


def is_table(text: str) -> bool:
    """Guess whether text is CSV, for standard input or a file with an unknown suffix."""
    start = text[:4096]
    return not re.search(r'\b(kind|apiVersion)"?:', start) and bool(
        re.search(r'(?i)[,;\t|] *"?(cpu|memory|gpu)', start)
    )


def read_nodes(table: Table, notes: Notes) -> Iterator[Node]:
    _check_columns(table, _NODE_COLUMNS, _POD_COLUMNS, "pods; give it to --workload", notes)
    _check_total(table, MAX_NODES, "nodes")
    seen: set[str] = set()
    for row in table.rows():
        allocatable = _resources(row, notes)
        for needed in ("cpu", "memory"):
            if needed not in allocatable:
                raise row.error(needed, "is missing; a node needs it")
        if (pods := row.number("pods", _whole, "for 110")) is not None:
            allocatable["pods"] = pods
        labels = with_kubelet_labels(_labels(row, "labels"))
        if model := row.text("model"):
            labels[GPU_MODEL] = _valid(row, "model", label_value, model)
        preferred = _name(row, "name") or _name(row, "sn") or f"node-{len(seen)}"
        for name in numbered(preferred, _count(row, MAX_NODES)):
            if name in seen:
                raise row.error("name", f"another row has a node named {name}; rename one")
            seen.add(name)
            yield Node(name=name, allocatable=allocatable, labels=labels)


def read_pods(table: Table, notes: Notes) -> list[Submission]:
    _check_columns(table, _POD_COLUMNS, _NODE_COLUMNS, "nodes; give it to --target", notes)
    _check_total(table, MAX_PODS, "pods")
    if table.has("qos"):
        notes.unmodelled("the column qos", table.name, "all pods have one priority")
    pods: list[Submission] = []
    dated: list[bool] = []
    spreadsheet_dates = 0
    for row in table.rows():
        pod = Submission(
            _name(row, "name") or f"pod-{len(pods)}", _shape(row, notes), table.name, _count(row, MAX_PODS)
        )
        _take_job(row, pod)
        for column in ("labels", "annotations") if pod.queue else ():
            if row.text(column):
                notes.refusals.add(f"column-{column}", f"a queued job's {column} in a CSV file", table.name)
        pod.run_for = row.number("run_for", _duration, _KEEPS_RUNNING)
        if table.has("creation_time"):
            _take_lifetime(row, pod, notes)
        else:
            pod.at = row.number("at", _moment) or 0.0
            if table.has("at") and not row.cell("at"):
                notes.warn("a pod with no value for at is submitted at the start", f"{table.name}:{row.line}")
        if pod.run_for is None and (table.has("run_for") or table.has("deletion_time")):
            notes.warn("a pod with no run time keeps running for ever", f"{table.name}:{row.line}")
        dated.append(table.has("creation_time") or bool(_DATE.match(row.text("at"))))
        if dated[-1] != dated[0]:
            raise row.error("at", "either this row or the first one has no date; write all times in one way")
        pods.append(pod)
        spreadsheet_dates += bool(re.fullmatch(r"4\d{4}([.,]\d+)?", row.text("at")))
    if spreadsheet_dates == len(pods) > 0:
        raise InputError(
            f"{table.name}: at: these numbers could be a spreadsheet's dates; "
            "write dates like 2025-03-01T12:00:00Z, or add an s for seconds"
        )
    start = min(pod.at for pod in pods) if any(dated) else 0.0
    return sorted((replace(pod, at=pod.at - start) for pod in pods), key=lambda pod: pod.at)


def _take_job(row: Row, pod: Submission) -> None:
    """With a queue or a gang, the row is a Job, and its resources are those of each pod."""
    size = "gang" if row.table.has("gang") else "pods"
    pod.queue, gang = _name(row, "queue", object_name), row.number(size, _whole, "for one pod")
    pod.priority_class = _name(row, "priority_class", object_name)
    if pod.priority_class and not pod.queue:
        raise row.error("priority_class", "ranks a job in its queue; give the row a queue, or use priority")
    if gang is not None and not 1 <= gang <= LARGEST_JOB:
        raise row.error(size, f"should be from 1 to {LARGEST_JOB:,} pods, not {gang:,}")
    if pod.queue or gang:
        pod.kind, pod.gang = "Job", gang or 1


def _take_lifetime(row: Row, pod: Submission, notes: Notes) -> None:
    created = row.number("creation_time", _moment)
    scheduled = row.number("scheduled_time", _moment, "if the pod was never scheduled")
    deleted = row.number("deletion_time", _moment, _KEEPS_RUNNING)
    if created is None:
        raise row.error("creation_time", "is empty; fill it in, or remove the row")
    pod.at = created
    if deleted is None:
        return
    if scheduled is None and row.table.has("scheduled_time"):
        notes.warn("a pod that the trace never scheduled runs from its creation to its deletion", pod.name)
    pod.run_for, pod.ttl = deleted - (created if scheduled is None else scheduled), 0.0
    if pod.run_for < 0:
        raise row.error("deletion_time", "is before the pod's start; correct it, or remove the row")


def _shape(row: Row, notes: Notes) -> PodShape:
    requests = quantities(_resources(row, notes))
    for column, (resource, _) in _RESOURCES.items():
        if resource != GPU and row.table.has(column) and not row.text(column):
            notes.warn(f"a pod with no value for {column} asks for none", f"{row.table.name}:{row.line}")
    if 0 < (row.number("gpu_milli", _whole, "for whole GPUs") or 0) < 1000:
        notes.unmodelled("sharing a GPU (gpu_milli)", row.text("name"), "such a pod takes a whole one")
        requests.setdefault(GPU, "1")
    spec: Json = {
        "containers": [{"resources": {"requests": requests}}],
        "nodeSelector": _labels(row, "node_selector"),
        "priority": row.number("priority", _priority, "for 0"),
        "serviceAccountName": _name(row, "service_account", object_name),
    }
    if models := row.text("gpu_spec"):
        values = [_valid(row, "gpu_spec", label_value, model.strip()) for model in dict.fromkeys(models.split("|"))]
        accepted = {"key": GPU_MODEL, "operator": "In", "values": values}
        required = {"nodeSelectorTerms": [{"matchExpressions": [accepted]}]}
        spec["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    return PodShape(_name(row, "namespace", namespace_name) or "default", present(**spec))


def _check_columns(table: Table, own: Iterable[str], others: Iterable[str], otherwise: str, notes: Notes) -> None:
    known = set(map(column_key, (*own, *_RESOURCES)))
    for key, heading in table.headings.items():
        if "/" in key:
            try:
                label_key(heading, "resource name")
            except ValueError as error:
                raise InputError(
                    f"{table.name}:{table.header_line}: a column with a slash names a resource, but {error}"
                ) from None
        if key in known or "/" in key:
            continue
        if key in ("sn", "creationtime", "runfor") and key in map(column_key, others):
            raise InputError(f"{table.name}: with the column {heading}, this is a table of {otherwise}")
        notes.warn("a column that towtank does not know is ignored", heading)
    if not any(table.has(column) for column in _RESOURCES):
        raise InputError(f"{table.name}: no column is named cpu, memory or gpu; add one, or rename yours")


def _resources(row: Row, notes: Notes) -> dict[str, int]:
    """A column named like `example.com/fpga` is that resource."""
    columns = _RESOURCES | {key: (heading, "") for key, heading in row.table.headings.items() if "/" in key}
    resources = {}
    for column, (resource, unit) in columns.items():

        def amount(text: str, resource: str = resource, unit: str = unit) -> int:
            if unit and not re.fullmatch(r"\+?(\d{1,18}\.?\d*|\.\d+)([eE]\+?0?1?\d)?", text):
                raise ValueError(f"should be a plain number, not {text[:40]!r}")
            parsed = parse_amount(resource, f"{float(text):f}{unit}" if unit else text)
            if parsed < 0:
                raise ValueError(f"{text} is negative; write zero or more")
            if resource == "memory" and not unit and 0 < parsed < 2**20:
                raise ValueError(f"{text} would be bytes; add a unit, as in {text}Mi or {text}Gi")
            if "/" in resource and parse_amount("cpu", text) % 1000:
                notes.unmodelled(f"a fraction of {resource}", row.text("name"), "it is rounded up")
            return parsed

        if parsed := row.number(column, amount, "for none" if "/" in resource else ""):
            resources[resource] = parsed
    return resources


def _labels(row: Row, column: str) -> dict[str, str]:
    labels: dict[str, str] = {}
    for pair in re.findall(r"[^\s,;|]+", row.text(column)):
        key, equals, value = pair.partition("=")
        if not equals:
            raise row.error(column, f"{pair[:80]!r} is not a key=value pair; write labels like zone=a tier=web")
        if labels.setdefault(_valid(row, column, label_key, key), _valid(row, column, label_value, value)) != value:
            raise row.error(column, f"{key} has two values, {labels[key]!r} and {value!r}; keep one")
    return labels


def _name(row: Row, column: str, rule: Callable[[str], str] = str) -> str:
    """`na` and `none` are valid names, whereas `NA` and `None` stand for a missing value."""
    text = row.cell(column) if is_object_name(row.cell(column)) else row.text(column)
    return text and _valid(row, column, rule, text)


def _valid(row: Row, column: str, rule: Callable[[str], str], text: str) -> str:
    try:
        return rule(text)
    except ValueError as error:
        raise row.error(column, str(error)) from None


def _check_total(table: Table, limit: int, noun: str) -> None:
    if line := table.line_where_total_passes(limit, "count"):
        raise InputError(
            f"{table.name}:{line}: this row makes more than {limit:,} {noun}, which is the limit; "
            "lower a count, or import a part of the file"
        )


def _count(row: Row, limit: int) -> int | None:
    count = row.number("count", _whole, "for one")
    if count is not None and count > limit:
        raise row.error("count", f"{count:,} is above {limit:,}, which is the limit; lower it")
    return count


def _priority(text: str) -> int:
    if not re.fullmatch(r"[-+]?\d{1,10}(\.0*)?", text) or abs(float(text)) >= 2**31:
        raise ValueError(f"should be a 32-bit whole number, like 100 or -5, not {text[:40]!r}")
    return int(float(text))


def _whole(text: str) -> int:
    if not re.fullmatch(r"\+?\d{1,9}(\.0*)?", text):
        raise ValueError(f"should be a whole number from 0 to 999999999, not {text[:40]!r}")
    return int(float(text))


def _moment(text: str) -> float:
    """Parse a date, a Unix time or a duration into seconds."""
    if _DATE.match(text):
        if text[:10].isdigit():
            return float(text)
        time = datetime.fromisoformat(text.removesuffix(" UTC").replace("/", "-"))
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    if re.match(r"\d{1,4}[/.-]\d\d?[/.-]\d|.*\b\d{4} \d\d?:", text):
        raise ValueError(f"{text[:40]!r} could be misread; write dates like 2025-03-01T12:00:00Z")
    return _duration(text)


def _duration(text: str) -> float:
    """Also accepts 1:30:00, as spreadsheets write it."""
    if clock := re.fullmatch(r"(\d{1,5}):(\d\d):(\d\d(?:\.\d+)?)", text):
        return parse_duration("{}h{}m{}s".format(*clock.groups()))
    return parse_duration(text)
