"""A server under test, and its clients."""
import contextlib
import ctypes
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(os.environ["BUILD"])
PATIENCE = 20
SKIP = 77


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


def equal(got, wanted):
    assert got == wanted, f"got {got!r:.200}, wanted {wanted!r:.200}"


def forbid_patching():
    set_mdwe, refuse_exec_gain = 65, 1
    if ctypes.CDLL(None).prctl(set_mdwe, refuse_exec_gain, 0, 0, 0) != 0:
        sys.exit(SKIP)


def get(path):
    return f"GET {path} HTTP/1.0\r\nHost: test\r\n\r\n".encode()


def rest_of(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


class Server(contextlib.AbstractContextManager):
    """Starts a command that prints where it listens, unless `places` says that."""

    def __init__(self, shim, command, places=None, folder=None, stdin=None, **settings):
        self.shim = shim
        self.folder = folder or Path(tempfile.mkdtemp(dir=os.environ.get("BATS_TEST_TMPDIR")))
        environment = dict(os.environ, LD_PRELOAD=os.environ["SHIM"] * shim)
        environment.update({f"COSHIM_{key.upper()}": value for key, value in settings.items()})
        with open(self.folder / "errors", "w") as errors:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=environment, text=True, stdin=stdin, stdout=subprocess.PIPE,
                stderr=errors, start_new_session=True)
        self.places = places or self.process.stdout.readline().split()

    def __exit__(self, kind, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        if kind:
            print("under the shim" if self.shim else "natively", self.errors(), file=sys.stderr)

    def connect(self, data=b"", listener=0, source=None):
        place = self.places[listener % len(self.places)]
        if place.isdigit():
            client = socket.create_connection(("127.0.0.1", int(place)), PATIENCE, source and (source, 0))
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            client = socket.socket(socket.AF_UNIX)
            client.connect(str(self.folder / place))
            client.settimeout(PATIENCE)
        client.sendall(data)
        return client

    def ask(self, request, listener=0):
        return rest_of(self.connect(request, listener))

    def warm_up(self):
        for number in range(12):
            self.ask(get("/count"), number)

    def errors(self):
        return (self.folder / "errors").read_text()

    def inspect(self, *words, pid=None):
        return subprocess.check_output([BUILD / "coshim", *words, str(pid or self.process.pid)], text=True)

    def stats(self):
        report = json.loads(self.inspect("stats", "--json"))
        return report["counters"] | {"mode": report["mode"]}

    def holds(self, count):
        """Under the shim, waits until that many clients are held."""
        until(lambda: not self.shim or self.stats()["held_clients"] == count)

    def settle(self):
        """Waits until it and its workers are blocked."""
        pids = [self.process.pid, *self.workers()]
        until(lambda: all("(sleeping)" in Path(f"/proc/{pid}/status").read_text() for pid in pids))

    def workers(self):
        pid = self.process.pid
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def helpers(self):
        found = []
        for entry in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                name, _, rest = entry.read_text().partition("(")[2].rpartition(") ")
                state, _, group = rest.split()[:3]
                if (name, int(group)) == ("coshim-queue", self.process.pid) and state != "Z":
                    found.append(entry.parent)
        return found
