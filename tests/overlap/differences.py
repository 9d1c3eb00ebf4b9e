#!/usr/bin/env python3
"""Scenarios, run as those of scenarios.py are, in which one handler could spoil things for the others."""
import contextlib
import signal
import socket
import subprocess
import sys

sys.dont_write_bytecode = True
from harness import SKIP, Server, equal, run_scenario  # noqa: E402


def bad_pointers(shim):
    with Server(shim, "careless") as server:
        idle = server.stalled("") if shim else None
        for text in ("edge\n", "low\n"):
            equal(server.ask(text), "EFAULT " * 18 + "\n")
        del idle


def bad_place_for_address(shim):
    with Server(shim, "careless", "accept") as server:
        for client in [server.client() for _ in range(3)]:
            equal((server.process.stdout.readline(), client.file.read()), ("EFAULT\n", ""))


def stale_message(shim):
    with Server(shim, "holding") as server:
        idle = server.stalled() if shim else None
        for line in ("fail\n", "explain\n"):
            equal(server.client().send(line).file.read(), line)
        equal(server.errors(), "last: No such file or directory\n")
        del idle


@contextlib.contextmanager
def behind_older(server):
    """Linux would serve the older client first, so the block's clients must not hold it up."""
    older = server.stalled()
    yield
    server.settle()
    equal(older.ask("line\n"), "half a line\n")
    server.settle()


def long_wait(shim, line, first, rest, answer):
    with Server(shim, "holding") as server:
        with behind_older(server):
            younger = server.stalled(line + "\n")
            younger.send(first if shim else "")
        equal(younger.ask(rest if shim else first + rest), f"{answer} {line}\n")


def lingering_close(shim):
    with Server(shim, "holding") as server:
        with behind_older(server):
            younger = server.stalled("linger\n")
        equal(younger.file.readline(), "linger\n")
        equal(set(younger.file.read()), {"\0"})


def full_backlog(shim):
    with Server(shim, "holding") as server, socket.socket(socket.AF_UNIX) as back_end:
        with contextlib.chdir(server.folder):
            back_end.bind("back_end")
        back_end.listen(0)
        equal(server.ask("call\n"), "0 call\n")
        with behind_older(server):
            younger = server.stalled("call\n")
        back_end.accept()
        equal(younger.file.readline(), "0 call\n")


def broken_pipe(shim):
    with Server(shim, "holding") as server:
        older = server.stalled()
        server.check_overlap()
        younger = server.stalled("pipe\n")
        equal(older.ask("line\n"), "half a line\n")
        equal((server.result()[0], younger.file.read()), (-signal.SIGPIPE, ""))


def broken_pipe_in_container(shim):
    """The first process of a container is not killed by a signal that it does not handle."""
    container = ["unshare", "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*container, "true"], check=False).returncode != 0:
        sys.exit(SKIP)
    with Server(shim, "holding", through=container) as server:
        idle = server.stalled() if shim else None
        equal(server.ask("pipe\n"), "")
        equal(server.ask("second\n"), "second\n")
        del idle


if __name__ == "__main__":
    run_scenario(globals())
