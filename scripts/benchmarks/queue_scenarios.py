"""Iterative servers that are queued: what that costs when no client stalls, and when many do."""
import os
import socket
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from model import NATIVE, SHIM, Figures, Scenario, Target, Turns, afresh, cpu, memory, within
from processes import (LOAD_CPU, PROGRAMS, Command, Launch, Server, both_ways, output_of, require_descriptors,
                       serving)

HELPER = "coshim-queue"
STALLED = 10_000
WSGIREF = """
import sys, wsgiref.simple_server as server
def application(environ, start_response):
    start_response("200 OK", [])
    return [b"hello"]
server.make_server("127.0.0.1", int(sys.argv[1]), application).serve_forever()
"""


def counter(port: int) -> Command:
    return [PROGRAMS / "count_iterative", port]


def wsgiref(port: int) -> Command:
    return ["/usr/bin/python3", "-c", WSGIREF, port]


def load(server: Server, clients: int, requests: int) -> Figures:
    before = server.cpu_seconds()
    output_of(LOAD_CPU, [PROGRAMS / "load_serial", server.port, clients, requests])
    return {"cpu_us": (server.cpu_seconds() - before) * 1e6 / requests}


def prompt(name: str, command: Callable[[int], Command], clients: int, requests: int) -> Scenario:
    def turns(launch: Launch) -> Turns:
        with serving(launch, command) as server:
            while True:
                yield load(server, clients, requests)

    return Scenario(name, both_ways(turns), [cpu(within(1.05, NATIVE))], rounds=41)


def helper_kib(server: Server) -> int:
    """A helper stays in its server's session, and is the newest process of that name there."""
    helper = output_of(LOAD_CPU, ["pgrep", "--newest", "--exact", "--session", os.getsid(server.pid), HELPER])
    status = Path(f"/proc/{helper.strip()}/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0])


def stalled(launch: Launch) -> Figures:
    """Natively they wait in the kernel, which takes no more than the backlog."""
    if not launch.prefix:
        return {"kib": 0}
    require_descriptors(STALLED)
    with serving(launch, counter) as server, ExitStack() as clients:
        load(server, 1, 10)
        for number in range(STALLED):
            clients.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            if number % 1000 == 999:
                load(server, 1, 1)
        kib = helper_kib(server)
    return {"kib": kib / STALLED}


SCENARIOS = [
    prompt("queue-1", counter, 1, 2000),
    prompt("queue-16", counter, 16, 3000),
    prompt("queue-wsgiref", wsgiref, 4, 200),
    Scenario("queue-memory", both_ways(lambda launch: afresh(partial(stalled, launch))),
             [memory(Target("≤ 1", lambda samples: samples.of(SHIM) <= 1), per="stalled client")], rounds=1),
]
