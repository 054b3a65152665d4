"""The sandbox and its relays, with the test's own servers. No Kubernetes program is needed."""

import asyncio
import socket
import sys
import time
from pathlib import Path

import psutil
import pytest

from towtank.actors.real.relay import Relay
from towtank.actors.real.sandbox import LOOPBACK, Sandbox

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has namespaces")
PORT = 11_000


@pytest.fixture
def sandbox():
    made = Sandbox()
    yield made
    made.close()


def output_of(sandbox, script):
    sandbox.spawn("shell", Path("/bin/sh"), ["-c", script], {"PATH": "/usr/bin:/bin"})
    while not sandbox.ended():
        time.sleep(0.01)
    return sandbox.logs["shell"].follow().new_lines()


def test_a_program_has_only_a_loopback_interface(sandbox):
    assert [line.split(":")[0].strip() for line in output_of(sandbox, "tail -n +3 /proc/self/net/dev")] == ["lo"]


def test_the_hosts_loopback_is_out_of_reach(sandbox):
    with socket.create_server((LOOPBACK, 0)) as ours, sandbox.socket() as inside, pytest.raises(ConnectionRefusedError):
        inside.connect(ours.getsockname())


def test_its_files_are_not_on_the_host(sandbox):
    path = sandbox.write("towtank-test/token", "secret\n")
    assert output_of(sandbox, f"cat {path}") == ["secret"]
    assert not Path(path).exists()


def test_it_covers_a_folder_for_its_programs_alone(sandbox, tmp_path):
    (tmp_path / "ours").touch()
    sandbox.write("cover/theirs", "")
    sandbox.cover(str(tmp_path), "cover")
    assert output_of(sandbox, f"ls {tmp_path}") == ["theirs"]
    assert [path.name for path in tmp_path.iterdir()] == ["ours"]


def test_stopping_it_ends_even_a_program_that_has_detached(sandbox):
    before = set(psutil.Process().children(recursive=True))
    output_of(sandbox, "setsid sleep 600 &")
    [detached] = set(psutil.Process().children(recursive=True)) - before
    sandbox.stop()
    assert not detached.is_running()


def through_a_relay(sandbox, story, latency=0.0):
    """`story` gets the relay, and a function that connects through it to a server that echoes."""
    writers = []

    async def echo(reader, writer):
        writers.append(writer)
        while data := await reader.read(100):
            writer.write(data)

    async def connect():
        inside = sandbox.socket()
        inside.setblocking(False)
        try:
            await asyncio.get_running_loop().sock_connect(inside, (LOOPBACK, PORT))
        except BaseException:
            inside.close()
            raise
        reader, writer = await asyncio.open_connection(sock=inside)
        writers.append(writer)
        return reader, writer

    async def main():
        async with await asyncio.start_server(echo, LOOPBACK, 0) as server:
            relay = Relay(sandbox.socket, PORT, socket.socket, server.sockets[0].getsockname()[1], latency)
            try:
                await asyncio.wait_for(story(relay, connect), 30)
            finally:
                relay.set_state("down")
                for writer in writers:
                    writer.close()
                await asyncio.gather(*(writer.wait_closed() for writer in writers), return_exceptions=True)

    asyncio.run(main())


def test_a_relay_adds_its_latency_each_way(sandbox):
    async def story(relay, connect):
        reader, writer = await connect()
        began = time.monotonic()
        writer.write(b"ping")
        assert await reader.readexactly(4) == b"ping"
        assert time.monotonic() - began >= 0.1

    through_a_relay(sandbox, story, latency=0.05)


def test_a_hung_server_accepts_connections_and_answers_when_it_is_back(sandbox):
    async def story(relay, connect):
        relay.set_state("hung")
        reader, writer = await connect()
        writer.write(b"ping")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(reader.read(4), 0.1)
        relay.set_state("up")
        assert await reader.readexactly(4) == b"ping"

    through_a_relay(sandbox, story)


def test_across_a_partition_no_connection_is_made_or_refused(sandbox):
    async def story(relay, connect):
        relay.set_state("cut")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(connect(), 0.2)
        relay.set_state("up")
        reader, writer = await connect()
        writer.write(b"ping")
        assert await reader.readexactly(4) == b"ping"

    through_a_relay(sandbox, story)


def test_a_server_that_is_down_ends_its_connections_and_refuses_new_ones(sandbox):
    async def story(relay, connect):
        reader, writer = await connect()
        writer.write(b"ping")
        await reader.readexactly(4)
        relay.set_state("down")
        assert await reader.read() == b""
        with pytest.raises(ConnectionRefusedError):
            await connect()

    through_a_relay(sandbox, story)
