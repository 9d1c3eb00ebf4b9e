#!/usr/bin/env python3
"""Scenarios, run as those of scenarios.py are, about what handlers share: descriptors, memory, fate."""
import contextlib
import os
import resource
import signal
import sys
import time
from pathlib import Path

sys.dont_write_bytecode = True
from harness import SKIP, Server, equal, run_scenario, until  # noqa: E402


def stale_number(shim):
    with Server(shim, "stale") as server:
        careless = server.stalled("stale\n")
        victim = server.stalled() if shim else None
        equal(careless.ask("go\n"), "EBADF " * 10 + "POLLNVAL\n")
        if victim:
            equal(victim.ask("line\n"), "half a line\n")


def whole_log_lines(shim):
    with Server(shim, "sharing", overlap="auto") as server:
        (server.folder / "file").write_text("ab")
        idle = server.stalled("") if shim else None
        first = server.stalled("ann\n")
        second = server.stalled("bob\nfile\n")
        equal((first.ask("file\n"), second.ask("")), ("ab", "ab"))
        equal(server.errors(), "client ann has asked\nclient bob has asked\n")
        del idle


def pipe_by_name(shim):
    with Server(shim, "sharing", overlap="auto") as server:
        os.mkfifo(server.folder / "pipe")
        with open(server.folder / "pipe", "r+b", buffering=0) as pipe:
            pipe.write(b"abcd")
            idle = server.stalled("") if shim else None
            first, second = server.stalled("ann\npipe\n"), server.stalled("bob\npipe\n")
            equal((first.ask(""), second.ask("")), ("ab", "cd"))
            del idle


def replaced_worker(shim):
    with Server(shim, "sharing", "replaced") as server:
        (server.folder / "file").write_text("ab")
        older, younger = server.client(), server.client()
        if shim:
            equal(server.ask("ann\nfile\n"), "ab")
        older.send("!\n")
        equal(younger.ask("bob\nfile\n"), "ab")


def inherited_listener(shim):
    """A queued worker has one client in hand when it is killed, as a native one has."""
    with Server(shim, "sharing", "replaced", overlap="auto") as server:
        (server.folder / "file").write_text("ab")
        equal(server.ask("ann\nfile\n"), "ab")
        older, younger = server.client().send("ann\n"), server.client().send("bob\n")
        until(lambda: server.errors().endswith("client ann"))
        worker = server.proc(f"task/{server.process.pid}/children").read_text().split()[0]
        os.kill(int(worker), signal.SIGKILL)
        equal((older.ask(""), younger.ask("file\n")), ("", "ab"))
        assert not shim or "queued: the listener is inherited" in server.errors()


def killed(shim, name):
    with Server(shim, "flagged", overlap="auto") as server:
        oldest, younger = server.stalled(), server.stalled()
        server.check_overlap()
        server.signal(signal.Signals[name])
        equal((server.result()[0], oldest.file.read()), (-signal.Signals[name], ""))
        assert younger.has_been_reset()


def closed_output(shim):
    with Server(shim, "sharing", "daemon", overlap="auto") as server:
        server.ask("ann\nnothing\n")
        until(lambda: not shim or "descriptor 1 is closed" in server.errors())


def crash(shim, name, line, end, *words):
    """`end` is a signal's name, or an exit status."""
    with Server(shim, name, *words) as server:
        older = server.stalled()
        server.check_overlap()
        crashers = [server.stalled(line + "\n") for _ in range(2)]
        silent = server.stalled("")
        equal(older.ask("line\n"), "half a line\n")
        equal(server.result()[0], int(end) if end.isdigit() else -signal.Signals[end])
        assert silent.has_been_reset()
        del crashers


def crash_of_two(shim):
    with Server(shim, "fragile") as server:
        older = server.stalled("div")
        server.check_overlap()
        younger = server.stalled("store\n")
        older.send("ide\n")
        equal(server.result()[0], -signal.SIGFPE)
        del younger


def limit_size(server, mebibytes):
    limit = (int(server.status("VmSize")) << 10) + (mebibytes << 20)
    resource.prlimit(server.process.pid, resource.RLIMIT_AS, (limit, limit))


def feed(server, request, count):
    """Together they would need several times the memory that there is."""
    clients = [server.stalled("") for _ in range(count)]
    for client in reversed(clients):
        client.send(request + "\n")
        server.settle()
    for client in clients:
        equal(client.file.readline(), "allocated\n")
        client.close()


def size_limit(shim, request):
    with Server(shim, "hungry") as server:
        equal(server.ask("1 1\n"), "allocated\n")
        limit_size(server, 64)
        idle = server.stalled("")
        server.check_overlap("1 1\n", "allocated\n")
        idle.close()
        for _ in range(2):  # malloc adapts to what it has seen.
            feed(server, request, 12)
        equal(server.ask("1 100000\n"), "failed\n")


def oldest_needs_all(shim):
    with Server(shim, "hungry") as server:
        equal(server.ask("1 1\n"), "allocated\n")
        limit_size(server, 64)
        oldest = server.stalled("")
        younger = server.stalled("1 10000\n")
        if shim:
            equal(younger.file.readline(), "allocated\n")
        oldest.send("1 60000\n")
        server.settle()
        younger.close()
        equal(oldest.file.readline(), "allocated\n")


@contextlib.contextmanager
def memory_cgroup(mebibytes):
    """One beneath the caller's own. Only cgroup v1 allows that for a group with processes in it."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    own = [line.split(":", 2)[2] for line in lines if ":memory:" in line]
    try:
        group = Path(f"/sys/fs/cgroup/memory{own[0]}/coshim-test-{os.getpid()}")
        group.mkdir()
    except (IndexError, OSError):
        sys.exit(SKIP)
    try:
        (group / "memory.limit_in_bytes").write_text(f"{mebibytes}M")
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', group / "cgroup.procs"]
    finally:
        group.rmdir()


def cgroup_limit(shim):
    with memory_cgroup(64) as through, Server(shim, "hungry", through=through) as server:
        idle = server.stalled("")
        server.check_overlap("1 1\n", "allocated\n")
        idle.close()
        feed(server, "1 8000", 24)


def one_after_another(shim, *words):
    with Server(shim, "remembering", *words) as server:
        previous, total = "none\n", 0
        for count in range(1, 200):
            line = f"line {count}\n"
            total += len(line)
            with contextlib.closing(server.client()) as client:
                client.send(line)
                equal(client.file.read() if words else client.file.readline(), f"{count} {total} {previous}")
            previous = line
        idle = server.stalled()
        if shim:
            assert server.ask("second\n").startswith("1 7 "), "a copy starts from the first accept"
        del idle


def graceful_stop(shim):
    """Natively the younger ones are never accepted. Here those that have begun must be finished."""
    with Server(shim, "ordering", "restart") as server:
        oldest = server.stalled("order\n")
        told, logged, silent = server.stalled("order\n"), server.stalled("log\n"), server.stalled("")
        server.signal()
        equal([oldest.file.readline(), oldest.ask("go\n")], ["taken\n", "confirmed\n"])
        if shim:
            equal([told.file.readline(), told.ask("go\n")], ["taken\n", "confirmed\n"])
            time.sleep(1.2)
            equal(logged.ask("go\n"), "confirmed\n")
        equal(server.result(), (0, "order log\n" * shim))
        assert silent.has_been_reset()
        if shim:
            equal(server.stat("mode"), "overlap")


def late_after_stop(shim):
    with Server(shim, "flagged", overlap="auto") as server:
        oldest = server.stalled()
        server.signal()
        server.settle()
        late = server.stalled("late\n")
        equal(oldest.ask("line\n"), "half a line\n")
        oldest.close()
        equal(server.result(), (0, ""))
        with contextlib.suppress(ConnectionResetError):
            equal(late.file.readline(), "")
        if shim:
            equal(server.stat("mode"), "overlap")


def interrupted_stop(shim):
    """The signal ends the oldest client's wait. Natively the others are reset: here, if they stay silent."""
    with Server(shim, "ordering") as server:
        oldest, active, *silent = [server.stalled("order\n") for _ in range(4)]
        server.signal()
        equal(oldest.file.read(), "taken\n")
        if shim:
            equal([active.file.readline(), active.ask("go\n")], ["taken\n", "confirmed\n"])
            equal([client.file.readline() for client in silent], ["taken\n"] * len(silent))
        equal(server.result(), (0, ""))
        assert all(client.has_been_reset() for client in silent)


if __name__ == "__main__":
    run_scenario(globals())
