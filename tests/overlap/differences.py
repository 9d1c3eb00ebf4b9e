#!/usr/bin/env python3
"""Scenarios, run as those of scenarios.py are, in which one handler could spoil things for the others."""
import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

sys.dont_write_bytecode = True
from harness import SKIP, Server, equal, forbid_patching, run_scenario, until  # noqa: E402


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


def parting_arguments(shim):
    if " avx " not in Path("/proc/cpuinfo").read_text():
        sys.exit(SKIP)
    with Server(shim, "parting_wide") as server:
        older = server.stalled()
        server.check_overlap()
        younger = server.stalled("quit\n")
        equal((older.ask("line\n"), younger.file.read()), ("half a line\n", "quit\n"))
        equal(server.result(), (0, "4 Success\n" * (1 + shim) + "8 No such file or directory\n"))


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


COUNTER = """#!/bin/sh
count=$(($(cat visits) + 1))
[ -z "$1" ] || { echo waiting; read -r _; }
sleep 0.01
echo $count >visits
echo $count
"""


def add_script(server, name, text):
    (server.folder / name).write_text(text)
    (server.folder / name).chmod(0o700)


@contextlib.contextmanager
def counting(shim):
    with Server(shim, "scripted") as server:
        (server.folder / "visits").write_text("0\n")
        add_script(server, "count", COUNTER)
        yield server
        equal(server.errors().count("clients that need a program wait for all older ones"), int(shim))
        equal(server.errors().count("\n"), int(shim))


def scripts_take_turns(shim):
    with counting(shim) as server:
        first = server.stalled("wait\n")
        equal(first.file.readline(), "waiting\n")
        server.check_overlap()
        others = [server.stalled(line) for line in ["popen\n", "fork\n"] * 6]
        counts = [first.ask("go\n"), *(other.file.readline() for other in others)]
        equal(counts, [f"{n}\n" for n in range(1, 14)])


def stalled_script(shim):
    """The younger client's script would stall between reading the count and writing it."""
    with counting(shim) as server:
        older = server.stalled("po")
        younger = server.stalled("wait\n")
        equal(older.ask("pen\n"), "1\n")
        equal([younger.file.readline(), younger.ask("go\n")], ["waiting\n", "2\n"])


EDITOR = """#!/bin/sh
: >page
read -r _ <gate
echo new >page
echo edited
"""


def rewritten_file(shim, how, size):
    """Natively a download ends before a script starts, or starts after it has ended."""
    with Server(shim, "publishing") as server:
        page, old = server.folder / "page", "old\n" * (int(size) // 4)
        page.write_text(old)
        add_script(server, "edit", EDITOR)
        os.mkfifo(server.folder / "gate")
        editor = server.stalled("ed")
        before = server.stalled(how + "\n") if shim else None
        after = server.stalled(how)
        editor.send("it\n")
        until(lambda: page.stat().st_size == 0)
        after.send("\n")
        server.settle()
        (server.folder / "gate").write_text("\n")
        equal((editor.file.read(), after.file.read()), ("edited\n", "new\n"))
        if before:
            equal(before.file.read(), old)
        equal(server.errors(), "")


if __name__ == "__main__":
    run_scenario(globals())
