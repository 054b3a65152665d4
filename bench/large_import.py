"""Time and memory of `towtank import` over made-up dumps of growing size.

python -m bench.large_import [NODES]...
"""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

_PODS_PER_NODE, _APPS = 12, 400


def _objects(nodes: int) -> Iterator[dict[str, Any]]:
    """Nearly every node runs another mix of pods, so few fold: the hard case."""
    chance = random.Random(1)
    for index in range(nodes):
        name = f"worker-{index}"
        labels = {"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": f"zone-{index % 3}"}
        images = [{"names": [f"example.com/app-{image}@sha256:{'0' * 64}"], "sizeBytes": 10**8} for image in range(25)]
        status = {"allocatable": {"cpu": "64", "memory": "263921876Ki", "pods": "110"}, "images": images}
        yield {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}
        for place in range(_PODS_PER_NODE):
            app = chance.randrange(_APPS)
            container = {
                "name": "main",
                "image": f"example.com/app-{app}",
                "env": [{"name": f"SETTING_{number}", "value": "x" * 40} for number in range(24)],
                "resources": {"requests": {"cpu": f"{100 + app}m", "memory": "1Gi"}},
            }
            conditions = [
                {"type": kind, "status": "True", "lastTransitionTime": "2025-03-01T12:00:00Z"}
                for kind in ("Initialized", "Ready", "ContainersReady", "PodScheduled")
            ]
            meta = {"name": f"app-{app}-{index}-{place}", "uid": f"{index}-{place}", "labels": {"app": f"app-{app}"}}
            yield {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": meta | {"ownerReferences": [{"kind": "StatefulSet", "name": f"app-{app}"}]},
                "spec": {"nodeName": name, "containers": [container]},
                "status": {"phase": "Running", "conditions": conditions},
            }


def _write_dump(path: Path, nodes: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        if path.suffix == ".json":
            file.write('{"apiVersion": "v1", "items": [\n')
            for index, thing in enumerate(_objects(nodes)):
                file.write(",\n" * bool(index) + json.dumps(thing, indent=1))
            file.write('\n], "kind": "List"}\n')
        else:
            file.write("apiVersion: v1\nitems:\n")
            for thing in _objects(nodes):
                yaml.dump([thing], file, Dumper=yaml.CSafeDumper)
            file.write("kind: List\n")


def main(sizes: list[int]) -> None:
    print("| Form | Nodes | Pods | Dump | CPU time | Peak memory | Scenario |\n|---|---|---|---|---|---|---|")
    for form in ("json", "yaml"):
        for nodes in sizes:
            with tempfile.TemporaryDirectory() as folder:
                dump, out = Path(folder, f"dump.{form}"), Path(folder, "scenario.yaml")
                _write_dump(dump, nodes)
                words = [sys.executable, "-m", "towtank", "import", "--target", f"big={dump}", "--out", str(out)]
                child = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
                _, status, usage = os.wait4(child.pid, 0)
                if status:
                    sys.exit(f"the import of {nodes} nodes failed")
                peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
                print(
                    f"| {form.upper()} | {nodes:,} | {nodes * _PODS_PER_NODE:,} | {dump.stat().st_size / 1e6:.0f} MB "
                    f"| {usage.ru_utime + usage.ru_stime:.0f} s | {peak / 1e6:.0f} MB "
                    f"| {out.stat().st_size / 1e6:.1f} MB |",
                    flush=True,
                )


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [1250, 5000])
