"""Finds a scenario, by its path or among the built-in ones, and reads it."""

from pathlib import Path

from towtank.errors import InputError, suggest
from towtank.files.documents import FieldPath, parse_documents
from towtank.files.text import read_text
from towtank.scenario.model import Scenario
from towtank.scenario.values import MAX_FLEET_NODES, MAX_PODS, MAX_RESIDENTS, FieldError

_BUILT_IN = Path(__file__).parent / "builtin"


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUILT_IN.glob("*.yaml"), key=lambda path: path.stem)}


def load_scenario(source: str | Path) -> Scenario:
    """`source` is a file, a built-in scenario's name, or a result folder. Raises InputError."""
    path = Path(source)
    if not path.is_file() and str(source) in built_in():
        path = built_in()[str(source)]
    elif (path / "scenario.yaml").is_file():
        path /= "scenario.yaml"
    elif not path.exists():
        hint = suggest(str(source), built_in(), otherwise="see `towtank list scenarios`")
        raise InputError(f"{source}: no such file or built-in scenario; {hint}")
    documents = parse_documents(read_text(path), str(path))
    if not documents:
        raise InputError(f"{path}:1: the file is empty; start it with `apiVersion: towtank/v1`")
    if isinstance(first := documents[0].data, dict) and "kind" in first and "targets" not in first:
        raise InputError(f"{path}: this is a Kubernetes manifest, not a scenario; make one with `towtank import`")
    if len(documents) > 1:
        raise InputError(f"{path}:{documents[1].line([])}: a second document; a file holds one scenario")
    data = documents[0].data
    scenario = Scenario.parse({"name": path.stem, **data} if isinstance(data, dict) else data, documents[0])
    check_counts(scenario)
    return scenario


def check_counts(scenario: Scenario) -> None:
    """Counts multiply, so a few lines can ask for more than would ever be built. Raises InputError."""
    nodes = residents = 0
    for section, clusters in (("sources", scenario.sources), ("targets", scenario.targets)):
        for index, cluster in enumerate(clusters):
            for group in cluster.nodes:
                least = max(1 if group.count is None else group.count, group.autoscale.min if group.autoscale else 0)
                size = (cluster.count or 1) * least
                nodes += size
                residents += size * sum(1 if pods.count is None else pods.count for pods in group.running)
            _at_most(scenario, nodes, MAX_FLEET_NODES, "nodes", [section, index])
            _at_most(scenario, residents, MAX_RESIDENTS, "running pods", [section, index])
    pods = 0
    for index, entry in enumerate(scenario.workload):
        pods += 1 if entry.count is None else entry.count
        _at_most(scenario, pods, MAX_PODS, "pods", ["workload", index, "count"])


def _at_most(scenario: Scenario, count: int, limit: int, noun: str, path: FieldPath) -> None:
    if count > limit:
        problem = f"a scenario may have at most {limit:,} {noun}, and this makes {count:,}; lower a count"
        raise scenario.located(FieldError(path, problem))
