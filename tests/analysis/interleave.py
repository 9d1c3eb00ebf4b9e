#!/usr/bin/env python3
"""Serves interleaved clients under the shim. Replies and files must be those of some serial order.

The oracle is the same binary, run natively with the clients one after another in each order.
The servers are those given, and the first --count of generate.py.
"""
import contextlib
import itertools
import os
import random
import re
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import generate
import survey

REQUESTS = [b"GET /page.html HTTP/1.0\r\n\r\n", b"GET /missing.html HTTP/1.0\r\n\r\n", b"add 1 2 39\n",
            b"s7 and a line that is longer than the others\n", b"12 30\n", b"name ada\n", b"d\n",
            b"\0\1\0\0\0\0\0\4four"]
CLOCK = re.compile(rb"\d\d:\d\d:\d\d")
PATIENCE = 10


def connect(port):
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return socket.create_connection(("127.0.0.1", port), PATIENCE)
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.002)


@contextlib.contextmanager
def serving(program, environment):
    """Gives the port, and a dictionary that gets the files once the server has ended."""
    with tempfile.TemporaryDirectory() as scratch, socket.socket() as reserved:
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        Path(scratch, "page.html").write_text("<p>a page\n")
        port, files, quiet = reserved.getsockname()[1], {}, subprocess.DEVNULL
        with subprocess.Popen([program, str(port)], cwd=scratch, env={**os.environ, **environment},
                              stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True) as server:
            try:
                yield port, files
            finally:
                os.killpg(server.pid, signal.SIGKILL)
        files.update({path.name: CLOCK.sub(b"", path.read_bytes())
                      for path in Path(scratch).iterdir() if path.is_file()})


def send(client, data):
    """None ends the request. A server may have hung up by then."""
    with contextlib.suppress(OSError):
        client.shutdown(socket.SHUT_WR) if data is None else client.sendall(data)


def reply_to(client):
    reply = b""
    with client, contextlib.suppress(ConnectionResetError):
        while more := client.recv(1 << 16):
            reply += more
    return CLOCK.sub(b"", reply)


def serial_outcomes(program, requests):
    for order in itertools.permutations(range(len(requests))):
        replies = [b""] * len(requests)
        with serving(program, {}) as (port, files):
            for number in order:
                client = connect(port)
                send(client, requests[number])
                send(client, None)
                replies[number] = reply_to(client)
        yield replies, files


def interleaved_outcome(program, requests, rng):
    """Requests arrive whole, as a server may take each read for one, but connections last and overlap."""
    with serving(program, {"LD_PRELOAD": str(survey.BUILD / "libcoshim.so")}) as (port, files):
        clients = [connect(port) for _ in requests]
        for pieces in (requests, [None] * len(requests)):
            for number in rng.sample(range(len(clients)), len(clients)):
                send(clients[number], pieces[number])
                time.sleep(0.003)  # Only to make an overlap likely.
        replies = [reply_to(client) for client in clients]
    return replies, files


def check(source, build, folder):
    rng = random.Random(f"{source.stem} {build}")
    program = survey.compiled(source, build, folder)
    requests = rng.sample(REQUESTS, 3)
    try:
        outcome = interleaved_outcome(program, requests, rng)
        is_right = outcome in serial_outcomes(program, requests)
    except OSError as error:
        outcome, is_right = error, False
    if not is_right:
        print("WRONG", source.stem, build, requests, outcome)
    return is_right, survey.examine(program)["verdict"] == "overlap"


def main(options, folder):
    cases = [*itertools.product(options.sources, options.build or survey.BUILDS),
             *(generate.generated(seed, folder) for seed in range(options.count))]
    right, overlapped = map(sum, zip(*survey.in_parallel(lambda case: check(*case, folder), cases)))
    print(f"{right} of {len(cases)} servers answered as in some serial order; {overlapped} overlapped")
    return int(right != len(cases) or overlapped == 0)


if __name__ == "__main__":
    arguments = survey.parser_for(__doc__)
    arguments.add_argument("sources", nargs="*", type=Path, default=sorted(survey.SERVERS.glob("serve_*")))
    arguments.add_argument("--count", type=int, default=300)
    survey.run(main, arguments)
