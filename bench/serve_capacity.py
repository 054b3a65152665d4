"""How much `towtank serve` takes: python -m bench.serve_capacity. Run nothing else meanwhile.

Pods go to three targets on a fixed schedule until the service turns them away. One watcher reads, one never
does, and one is killed. Then the fleet holds the queue for a while, and every account of the pods is compared.
"""

import multiprocessing
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click
import grpc
import psutil

from bench.served import served
from towtank.actors.generated import service_pb2 as pb
from towtank.actors.generated.service_pb2_grpc import FleetStub
from towtank.analysis.latency import spread
from towtank.analysis.reader import SavedRun
from towtank.clusters.fleet import log
from towtank.serving.client import with_token


@click.command()
@click.option("--rate", default=200.0, show_default=True, help="Submissions a second.")
@click.option("--pods", default=20_000, show_default=True, help="How many are to wait.")
@click.option("--hold", default=35.0, show_default=True, help="Seconds; the default spans the controllers' resync.")
def main(rate: float, pods: int, hold: float) -> None:
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as threads:
        with served("idle", "--targets=3", f"--max-waiting={pods}", f"--out={folder}") as service:
            doomed = multiprocessing.get_context("spawn").Process(target=_watch, args=[service.address], daemon=True)
            doomed.start()
            stub = _connect(service.address)
            stalled = _connect(service.address).WatchPods(pb.WatchPodsRequest())
            watched = threads.submit(_watch, service.address)

            answers, seconds = _submit_until_refused(stub, rate, halfway=pods // 2, then=doomed.kill)
            waiting = stub.GetStats(pb.GetStatsRequest()).pods.pending
            time.sleep(hold)
            server = psutil.Process(service.process.pid)
            memory = sum(each.memory_full_info().pss for each in (server, *server.children(recursive=True)))
            began = time.monotonic()
            stats = stub.Stop(pb.StopRequest())
            to_stop = time.monotonic() - began
            service.wait()
            stalled.cancel()
        run = SavedRun(Path(folder))
        accepted = sorted(name for name, (code, _) in answers.items() if code == "OK")
        created = [pod.created for pod in run.pods.values()]
        stored = (
            record.pod
            for record in run.records()
            if isinstance(record, log.PodWritten) and (record.role, record.verb) == ("proxy", "create")
        )
        accounts = {"pods.csv": run.pods, "the source's API server": stored, "the watcher": watched.result()}
        same = {what: sorted(names) == accepted for what, names in accounts.items()}

    codes = Counter(code for code, _ in answers.values())
    waits = spread(wait for _, wait in answers.values())
    click.echo(f"Answers: {dict(codes)} in {seconds:.1f} s")
    click.echo(f"Taken: {(len(created) - 1) / (max(created) - min(created)):.1f} a second, by the emulator's times")
    click.echo("From due to answered: " + ", ".join(f"{name} {wait * 1000:.0f} ms" for name, wait in waits.items()))
    click.echo(f"Waiting: {waiting:,} at the limit, and {stats.pods.pending:,} after {hold:.0f} s more")
    click.echo(f"Lag: p99 {stats.lag_p99 * 1000:.0f} ms, {'trusted' if stats.trusted else 'NOT TRUSTED'}")
    click.echo(f"Memory, with Ray: {memory / 2**20:,.0f} MiB. Stopping took {to_stop:.1f} s")
    for what, agrees in same.items():
        click.echo(f"Each accepted pod exactly once in {what}: {'yes' if agrees else 'NO'}")
    sys.exit(0 if all(same.values()) and codes.keys() == {"OK", "RESOURCE_EXHAUSTED"} else 1)


def _connect(address: str) -> FleetStub:
    """Each on a connection of its own."""
    options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    return FleetStub(with_token(grpc.insecure_channel(address, options)))


def _watch(address: str) -> set[str]:
    return {pod.name for message in _connect(address).WatchPods(pb.WatchPodsRequest()) for pod in message.pods}


def _submit_until_refused(
    stub: FleetStub, rate: float, halfway: int, then: Callable[[], object]
) -> tuple[dict[str, tuple[str, float]], float]:
    """For each pod, its status code and the time from when it was due until its answer."""
    answers: dict[str, tuple[str, float]] = {}
    refused: list[str] = []

    def send(name: str, due: float) -> None:
        def note(call: Any) -> None:
            answers[name] = (call.code().name, time.monotonic() - due)
            if call.exception():
                refused.append(name)

        pod = pb.Pod(name=name, requests={"cpu": "100m", "memory": "128Mi"}, run_for="60s")
        stub.SubmitPod.future(pb.SubmitPodRequest(pod=pod), timeout=60).add_done_callback(note)

    began, sent = time.monotonic(), 0
    while not refused:
        due = began + sent / rate
        time.sleep(max(0.0, due - time.monotonic()))
        send(f"pod-{sent}", due)
        if (sent := sent + 1) == halfway:
            then()
    while len(answers) < sent:
        time.sleep(0.01)
    return answers, time.monotonic() - began


if __name__ == "__main__":
    main()
