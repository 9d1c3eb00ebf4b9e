#!/usr/bin/env python3
"""Scenarios, run as those of scenarios.py are, in which one handler could spoil things for the others."""
import contextlib
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

sys.dont_write_bytecode = True
from harness import Server, equal, forbid_patching, run_scenario, until  # noqa: E402


def parting(shim, name, how, cause):
    """The youngest leaves first. Natively only the oldest would have been served."""
    with Server(shim, name, how) as server:
        clients = [server.stalled("qu") for _ in range(3 if shim else 1)]
        server.check_overlap()
        if cause == "signal":
            server.signal()
        ending = "iet\n" if cause == "signal" else "it\n"
        for client in reversed(clients):
            server.settle()
            equal(client.ask(ending), "qu" + ending)
        equal(server.result(), (0, "served 1.0\n" * (4 if shim else 1) + "bye 0.5\n"))
        equal(server.errors(), "")


def parting_unpatched(shim):
    forbid_patching()
    with Server(shim, "parting", "note") as server:
        equal(server.ask("quit\n"), "quit\n")
        equal(server.result(), (0, "served 1.0\nbye 0.5\n"))
        equal(server.errors().count("serving one connection at a time"), int(shim))


def bad_pointers(shim):
    with Server(shim, "careless", overlap="always") as server:
        idle = server.stalled("") if shim else None
        for text in ("edge\n", "low\n"):
            equal(server.ask(text), "EFAULT " * 18 + "\n")
        del idle


def bad_place_for_address(shim):
    with Server(shim, "careless", "accept", overlap="always") as server:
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


COUNTER = """#!/bin/sh
[ -z "$1" ] || { echo waiting; read -r _; }
count=$(($(cat visits) + 1))
sleep 0.01
echo $count >visits
echo $count
"""


@contextlib.contextmanager
def counting(shim):
    with Server(shim, "scripted") as server:
        (server.folder / "visits").write_text("0\n")
        (server.folder / "count").write_text(COUNTER)
        (server.folder / "count").chmod(0o700)
        yield server
        equal(server.errors(), "")


def scripts_take_turns(shim):
    with counting(shim) as server, ThreadPoolExecutor(12) as pool:
        idle = server.stalled() if shim else None
        equal(sorted(map(int, pool.map(server.ask, ["popen\n", "fork\n"] * 6))), list(range(1, 13)))
        del idle


def stalled_script(shim):
    with counting(shim) as server:
        older = server.stalled("po")
        younger = server.stalled("wait\n")
        if shim:
            until(lambda: server.proc(f"task/{server.process.pid}/children").read_text())
        equal(older.ask("pen\n"), "1\n")
        equal([younger.file.readline(), younger.ask("go\n")], ["waiting\n", "2\n"])


if __name__ == "__main__":
    run_scenario(globals())
