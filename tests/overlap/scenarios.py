#!/usr/bin/env python3
"""Clients for iterative servers. Usage: scenarios.py SCENARIO [ARGUMENT]...

A scenario runs against the native server, which is the oracle, and then under the preload. What needs
two handlers at once is under `if shim`, and shows that they were coroutines of one thread.
"""
import contextlib
import os
import resource
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.dont_write_bytecode = True
from harness import Server, equal, run_scenario, until  # noqa: E402


def converse(server, number, rounds):
    """Sends lines in halves. Returns each with its reply."""
    pairs = []
    with contextlib.closing(server.client()) as client:
        for turn in range(rounds):
            line = f"{chr(97 + number % 26)}{number:03}-{turn}-{'x' * (number % 40)}\n"
            client.send(line[:6])
            time.sleep(0.001 * (number % 3))
            pairs.append((line, client.ask(line[6:])))
    return pairs


def crowd(server, clients, rounds):
    with ThreadPoolExecutor(clients) as pool:
        return sum(pool.map(lambda number: converse(server, number, rounds), range(clients)), [])


def check_echoes(server, clients=12, rounds=2):
    for line, reply in crowd(server, clients, rounds):
        equal(reply, line)


def echo(shim, *names):
    for name in names:
        with Server(shim, name, overlap="auto") as server:
            check_echoes(server)
            idle = server.stalled()
            server.check_overlap()
            equal(idle.ask("line\n"), "half a line\n")
            equal([line for line in server.errors().splitlines() if "coshim" in line], [])


def serial(shim, *names):
    for name in names:
        with Server(shim, name, overlap="auto") as server:
            if name.startswith("count"):
                equal(sorted(int(reply) for _, reply in crowd(server, 12, 1)), list(range(1, 13)))
            else:
                check_echoes(server)


def hands_on(shim, *names):
    for name in names:
        with Server(shim, name, overlap="auto") as server:
            equal(server.ask("hello\n"), "hello\n")
            equal(server.errors(), "")


def never(shim):
    with Server(shim, "stopping", "flag", overlap="never") as server:
        check_echoes(server)
        server.signal()
        equal((server.result()[0], server.errors()), (0, ""))
        if shim:
            equal(server.stat("mode"), "idle")


def always(shim):
    with Server(shim, "count_global") as server:
        idle = server.stalled()
        if shim:
            assert server.ask("second\n").strip().isdigit()
        assert idle.ask("line\n").strip().isdigit()
        equal(server.errors(), "")


def peer(shim):
    with Server(shim, "peer") as server:
        clients = [server.stalled() for _ in range(5 if shim else 1)]
        for client in reversed(clients):
            equal(client.ask("\n"), f"127.0.0.1 {client.socket.getsockname()[1]} 1\n")


def large_buffers(shim):
    with Server(shim, "buffers") as server:
        long_line = "y" * 200000 + "\n"
        first = server.stalled(long_line)
        before = int(server.status("RssAnon"))
        clients = [server.stalled(f"{chr(33 + number)}{number}\n") for number in range(90 if shim else 0)]
        assert int(server.status("RssAnon")) - before < 500 + 90 * 24, "each holds 768 KiB of arrays"
        for number, client in enumerate(clients):
            equal(client.ask("go\n"), f"{chr(33 + number)}{number}\n")
        equal(first.ask("go\n"), long_line)


def many(shim):
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    count = min(3000, limit // 2) if shim else 1
    with Server(shim, "stopping", "flag") as server:
        clients = [server.client().send(f"{number} ") for number in range(count)]
        server.check_overlap()
        for number, client in reversed(list(enumerate(clients))):
            equal(client.ask("done\n"), f"{number} done\n")
            client.close()
        server.signal()
        equal(server.result()[0], 0)
        if shim:
            figures = [server.stat(name) for name in ("mode", "coroutines_started", "coroutines_finished")]
            equal(figures, ["overlap", str(count + 1), str(count + 1)])


def log_lines(shim):
    with Server(shim, "logging") as server:
        idle = server.stalled() if shim else None
        clients = [server.stalled(letter + "\n") for letter in "abcd"]
        entries = sorted(server.process.stdout.readline() for _ in clients)
        equal(entries, [letter * 99999 + "\n" for letter in "abcd"])
        del idle


def slow_readers(shim):
    with Server(shim, "printing") as server:
        lengths = range(400000, 400006)
        clients = [server.stalled(f"{length}\n") for length in lengths]
        server.check_overlap("2\n", " 2\n")
        for length, client in zip(lengths, clients):
            equal(client.file.read(), f"{length:{length}}\n")
        server.client().send("0\n")
        equal(server.result(), (0, ""))


def low_water_mark(shim):
    with Server(shim, "printing", "mark") as server:
        client = server.stalled("000")
        server.check_overlap("0000002\n", " 2\n")
        equal(client.ask("0000003\n"), "  3\n")


def read_below_mark(shim):
    with Server(shim, "thresholds", "halves") as server:
        client = server.client()
        equal([client.ask("abcdefgh"), client.file.readline()], ["abcd\n", "efgh\n"])
        server.check_overlap("12345678", "1234\n")


def threshold(shim, *words):
    with Server(shim, "thresholds", *words) as server:
        client = server.stalled("abc")
        server.check_overlap("12345678", "12345678\n")
        equal(client.ask("defgh"), "abcdefgh\n")
        client.send("ijk")
        if "timeout" not in words:
            client.socket.shutdown(socket.SHUT_WR)
        equal(client.file.readline(), "ijk\n")


def gives_way(shim):
    """The process lives on, so its end cannot be what releases the younger client."""
    with Server(shim, "lingering") as server:
        older = server.stalled("qu")
        server.check_overlap()
        younger = server.stalled("quit\n")
        equal(older.send("it\n").file.read(), "quit\n")
        assert younger.has_been_reset()


def exit_in_younger(shim):
    with Server(shim, "lingering") as server:
        older = server.stalled()
        server.check_overlap()
        younger = server.client().send("raise\n")
        if not shim:
            server.signal()
        equal((server.result()[0], older.file.read()), (signal.SIGTERM, ""))
        assert younger.has_been_reset()


def leave(shim, how):
    with Server(shim, "leaving") as server:
        older = server.stalled()
        server.check_overlap(answer=">>second\n")
        leaver = server.stalled(how + "\n")
        equal(older.ask("line\n"), ">>half a line\n")
        equal(leaver.file.readline(), f">>{how}\n")
        output = {"_exit": "", "close": "closed\nexit handler\n"}.get(how, "exit handler\n")
        equal(server.result(), (3, output))


def two_leave(shim):
    with Server(shim, "leaving") as server:
        older = server.stalled("other ")
        server.check_overlap(answer=">>second\n")
        younger = server.stalled("exit\n")
        equal(older.ask("exit\n"), ">>other exit\n")
        equal(server.result(), (4, "exit handler\n"))
        assert younger.has_been_reset()


def leave_before_younger(shim):
    with Server(shim, "leaving") as server:
        leaver, younger = server.stalled("ex"), server.stalled()
        server.check_overlap(answer=">>second\n")
        equal(leaver.ask("it\n"), ">>exit\n")
        equal(server.result(), (3, "exit handler\n"))
        assert younger.has_been_reset()


def first_thread(shim):
    with Server(shim, "starts_thread") as server:
        older = server.stalled()
        server.check_overlap()
        starter = server.stalled("thread\n")
        equal(older.ask("line\n"), "half a line\n")
        equal(starter.file.readline(), "thread\n")
        equal(server.result(), (0, ""))
        if shim:
            equal(server.stat("mode"), "threads")


def stop_when_idle(shim):
    with Server(shim, "stopping", "flag") as server:
        check_echoes(server)
        until(lambda: server.proc("syscall").read_text().split()[0] in ("43", "288"))
        server.signal()
        equal(server.result(), (0, "accept: Interrupted system call\n"))
        if shim:
            equal(server.stat("coroutines_finished"), "12")


def stop_when_stalled(shim, how, status):
    with Server(shim, "stopping", how) as server:
        clients = [server.stalled() for _ in range(3)]
        server.check_overlap()
        server.signal()
        equal(server.result(), (int(status), ""))
        del clients


def stop_after_client(shim, how):
    """With SA_RESTART, the client in hand is served first."""
    with Server(shim, "stopping", how, "restart") as server:
        client = server.stalled()
        server.check_overlap()
        server.signal()
        server.settle()
        equal(client.ask("line\n"), "half a line\n")
        client.close()
        equal(server.result(), (0, "accept: Bad file descriptor\n" if how == "close" else ""))


def handler_runs_once(shim):
    with Server(shim, "stopping", "once") as server:
        client = server.stalled()
        server.check_overlap()
        server.signal()
        equal(server.process.stdout.read(1), ".")
        equal(client.ask("line\n"), "half a line\n")
        server.signal()
        equal(server.result(), (-signal.SIGTERM, ""))


def storm(shim):
    with Server(shim, "stopping", "storm") as server, ThreadPoolExecutor(1) as pool:
        ticks = pool.submit(server.process.stdout.read)
        try:
            idle = server.client().send("half a ") if shim else None
            check_echoes(server, 12, 20)
        finally:
            server.process.kill()
        equal(set(ticks.result()), {"."})
        del idle


def jump(shim):
    with Server(shim, "jumping") as server:
        for _ in range(3):
            client = server.stalled()
            server.check_overlap()
            client.close()
            server.signal(signal.SIGUSR1)
            equal(server.process.stdout.readline(), "jumped\n")
        check_echoes(server)


def listener_timeout(shim):
    with Server(shim, "stopping", "timeout") as server:
        client = server.stalled()
        time.sleep(0.6)
        server.check_overlap()
        equal(client.ask("line\n"), "half a line\n")
        client.close()
        equal(server.result(), (0, "accept: Resource temporarily unavailable\n"))


def sockets_of(pid):
    links = set()
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            links.add(os.readlink(entry))
    return {link for link in links if link.startswith("socket:")}


def children(shim, *words):
    with Server(shim, "spawning", *words) as server:
        server.settle()
        inherited = sockets_of(server.process.pid)
        for number, way in enumerate(["fork", "vfork", "spawn", "system", "popen"] + ["early"] * (not words)):
            older = server.stalled("sp") if shim else None
            others = sockets_of(server.process.pid) - inherited
            equal(len(others), int(shim))
            client = server.client()
            equal(client.ask(f"{way} {number}\n"), "started\n")
            for child in server.proc(f"task/{server.process.pid}/children").read_text().split():
                until(lambda: not sockets_of(child) & others)
            server.settle()
            if older:
                older.send("awn 9\n")
            # A forked child flushes its copy of its parent's stream, and nobody else's.
            flushed = "status " if way == "fork" else ""
            equal(client.send("line\n").file.read(), f"line\n{flushed}status {number}\n")
            if older:
                equal(older.file.readline(), "started\n")
                server.settle()
                equal(older.send("line\n").file.read(), "line\nstatus 9\n")
        equal(int(server.status("SigBlk"), 16), 0)
        equal(server.errors(), "")


def descriptor_limit(shim):
    with Server(shim, "opening", overlap="auto") as server:
        clients = [server.client() for _ in range(150)]
        if shim:
            until(lambda: server.descriptors() > 30)
        for number, client in reversed(list(enumerate(clients))):
            client.send(f"{number}\n")
        equal([client.file.readline() for client in clients], [f"{number}\n" for number in range(150)])


def memory_limit(shim):
    with Server(shim, "buffers") as server:
        first = server.stalled("first\n")
        limit = (int(server.status("VmSize")) << 10) + (32 << 20)
        resource.prlimit(server.process.pid, resource.RLIMIT_AS, (limit, limit))
        clients = [server.client().send(f"{number}\n") for number in range(200)]
        server.settle()
        if shim:
            assert 10 < server.descriptors() < 200
        equal(first.ask("go\n"), "first\n")
        first.close()
        for number, client in enumerate(clients):
            server.settle()
            equal(client.ask("go\n"), f"{number}\n")
            client.close()


def siblings(shim):
    with Server(shim, "preforked") as server:
        held = {}
        while len(held) < 3:
            client = server.client()
            if held.setdefault(client.ask("\n"), client) is not client:
                client.close()
        # Each of these wakes all three workers, and the two that lose must go on serving.
        for _ in range(300 if shim else 0):
            assert server.ask("\n") in held
            for worker, client in held.items():
                equal(client.ask("\n"), worker)


if __name__ == "__main__":
    run_scenario(globals())
