"""A server under test, and its clients."""
import contextlib
import os
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAMS = Path(os.environ["BUILD"]) / "tests/overlap"
PATIENCE = 20
SKIP = 77


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)


def equal(got, wanted):
    assert got == wanted, f"got {got!r:.300}, wanted {wanted!r:.300}"


def run_scenario(scenarios):
    """Runs the one that the command line names: natively, and then under the preload."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for shim in (False, True):
        scenarios[sys.argv[1]](shim, *sys.argv[2:])


class Client:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile()

    def send(self, text):
        self.socket.sendall(text.encode())
        return self

    def ask(self, text):
        return self.send(text).file.readline()

    def has_been_reset(self):
        try:
            self.file.read()
        except ConnectionResetError:
            return True
        return False

    def close(self):
        self.file.close()
        self.socket.close()


class Server(contextlib.AbstractContextManager):
    def __init__(self, shim, name, *words, through=(), overlap="always"):
        """These tests are of the runtime, so most do not leave it to the analysis whether a loop overlaps."""
        self.shim = shim
        self.folder = Path(tempfile.mkdtemp(dir=os.environ.get("BATS_TEST_TMPDIR")))
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        environment = dict(os.environ, COSHIM_STATS=str(self.folder / "stats"), COSHIM_CHILDREN="no")
        environment["COSHIM_OVERLAP"] = overlap
        command = [*through, "env", "LD_PRELOAD=" + os.environ["SHIM"] * shim, PROGRAMS / name, *words]
        with open(self.folder / "errors", "w") as errors:
            self.process = subprocess.Popen(
                [*command, str(self.port)], cwd=self.folder, env=environment, text=True,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, start_new_session=True)
        listening = f"0100007F:{self.port:04X} 00000000:0000 0A"
        until(lambda: self.is_listening(listening))

    def is_listening(self, entry):
        # Listeners come first, and the rest of the table can be very long.
        with open("/proc/net/tcp") as table:
            next(table)
            for line in table:
                if entry in line or " 0A " not in line:
                    return entry in line
        return False

    def __exit__(self, kind, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        if kind:
            print("under the shim" if self.shim else "natively", self.errors(), file=sys.stderr)

    def proc(self, name):
        return Path(f"/proc/{self.process.pid}/{name}")

    def status(self, name):
        lines = self.proc("status").read_text().splitlines()
        return next(line.split()[1] for line in lines if line.startswith(name + ":"))

    def descriptors(self):
        return len(os.listdir(self.proc("fd")))

    def settle(self):
        """Waits until it is blocked on something other than a child or a disk."""
        until(lambda: self.status("State") == "S" and int(self.status("ShdPnd"), 16) == 0)

    def client(self):
        return Client(self.port)

    def stalled(self, text="half a "):
        client = self.client().send(text)
        self.settle()
        return client

    def ask(self, text):
        with contextlib.closing(self.client()) as client:
            return client.ask(text)

    def check_overlap(self, question="second\n", answer="second\n"):
        if self.shim:
            equal(self.ask(question), answer)
            equal(self.status("Threads"), "1")
            self.settle()

    def signal(self, number=signal.SIGTERM):
        self.settle()
        self.process.send_signal(number)

    def result(self):
        output, _ = self.process.communicate(timeout=PATIENCE)
        return self.process.returncode, output

    def errors(self):
        return (self.folder / "errors").read_text()

    def stat(self, name):
        return dict(line.split(" ", 1) for line in (self.folder / "stats").read_text().splitlines())[name]
