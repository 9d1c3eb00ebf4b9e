"""Usage: scenarios.py NAME [WORD]...  Runs natively and under the shim. The words are for server.c.

Linux serves stalled clients too, in their order. So only the shim must let others get past them.
"""
import contextlib
import errno
import fcntl
import os
import random
import signal
import socket
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from harness import BUILD, PATIENCE, SKIP, Server, equal, forbid_patching, get, rest_of, until

LARGE = (bytes(range(251)) * 40000)[:8 << 20]
QUEUED = "coshim: serving one connection at a time, with stalled clients queued: "


def post(body, path="/echo"):
    return f"POST {path} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def chunked(chunks):
    body = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in [*chunks, b""])
    return b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + body


def gets_past(server, listener=0):
    if server.shim:
        equal(server.ask(post(b"prompt"), listener), b"prompt")


def reset(client):
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


def stalls(server):
    server.warm_up()
    requests = [post(b"%d" % number * 500) for number in range(4)] + [chunked([b"4" * 250] * 2)]
    cuts = [0, 7, 25, 300, 100]
    stalled = [server.connect(request[:cut], cut) for request, cut in zip(requests, cuts)]
    server.holds(5)
    gets_past(server, 0), gets_past(server, 1)
    until(lambda: not server.shim or server.stats()["dry_runs"] >= 5)
    server.holds(5)
    for client, request, cut in zip(stalled, requests, cuts):
        client.sendall(request[cut:])
    for number, client in enumerate(stalled):
        equal(rest_of(client), b"%d" % number * 500)
    equal(server.ask(get("/count")), b"%d\n" % (18 + 2 * server.shim))
    if server.shim:
        assert server.errors().startswith(QUEUED) and server.errors().count("\n") == 1, server.errors()
        assert "always" not in server.errors()


def same_socket(server):
    server.warm_up()
    flags = server.ask(get("/flags"))
    first, second = server.connect(), server.connect()
    server.holds(2)
    first.sendall(get("/flags")), second.sendall(get("/port"))
    equal(rest_of(first), flags)
    port = second.getsockname()[1]
    equal(rest_of(second), b"%d\n" % port)
    equal(server.ask(get("/wait")), b"-1\n")


def order(server):
    server.warm_up()
    for _ in range(20):
        earlier = server.connect()
        server.holds(1)
        earlier.sendall(get("/count"))
        later = int(server.ask(get("/count"), listener=1))
        equal(int(rest_of(earlier)) + 1, later)


def stall_in_first_line(server):
    server.process.send_signal(signal.SIGSTOP)
    first = server.connect(get("/count"))
    server.process.send_signal(signal.SIGCONT)
    rest_of(first)
    stalled = server.connect(get("/count")[:13])
    server.holds(1)
    stalled.sendall(get("/count")[13:])
    equal(rest_of(stalled), b"2\n")


def crowd(server):
    server.warm_up()
    first = server.connect()
    server.holds(1)
    before = sum(map(memory_of, server.helpers()))
    stalled = [first] + [server.connect(post(b"%05d" % n)[:-2]) for n in range(1, 3000)]
    server.holds(3000)
    gets_past(server)
    assert sum(map(memory_of, server.helpers())) - before < 3000
    first.sendall(post(b"00000")[:-2])
    for number, client in enumerate(stalled):
        client.sendall((b"%05d" % number)[-2:])
        equal(rest_of(client), b"%05d" % number)


def short_backlog(server):
    server.warm_up()
    stalled = []
    for count in range(1, 41 if server.shim else 4):
        stalled.append(server.connect())
        server.holds(count)
    for client in stalled:
        client.sendall(get("/count"))
    equal([int(rest_of(client)) for client in stalled], list(range(13, 13 + len(stalled))))


def memory_of(process):
    lines = (process / "status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon:"))


def other_protocol(server):
    for number in range(1, 41):
        equal(server.ask(b"GET key\n"), b"%d\n" % number)
    silent = server.connect()
    server.holds(1)
    if server.shim:
        equal(server.ask(b"PING\n"), b"41\n")
    silent.sendall(b"PING\n")
    equal(rest_of(silent), b"%d\n" % (41 + server.shim))


def greeting(server):
    for _ in range(12):
        with server.connect() as client:
            equal(client.recv(6), b"hello\n")
            client.sendall(get("/count"))
            rest_of(client)
    if server.shim:
        equal(server.stats()["holds"], 0)
        assert server.errors().endswith("it greets its clients\n"), server.errors()


def late_greeting(server):
    server.warm_up()
    for _ in range(3):
        with server.connect(source="127.0.0.2") as client:
            equal(client.recv(6), b"hello\n")
    equal(server.ask(get("/count")), b"16\n")
    if server.shim:
        equal(server.stats()["holds"], 1)


def no_effect(server):
    server.warm_up()
    silent = server.connect()
    until(lambda: not server.shim or server.stats()["dry_runs"] == 1)
    server.holds(1)
    silent.sendall(get("/count"))
    equal(rest_of(silent), b"13\n")
    equal((server.folder / "log").read_text().split(), [str(n) for n in range(1, 14)])


def timeouts(server):
    server.warm_up()
    # One after another, these would take longer than a client's patience.
    silent = [server.connect() for _ in range(40 if server.shim else 1)]
    gets_past(server)
    for client in silent:
        equal(rest_of(client), b"too slow\n")
    equal(server.ask(post(b"after")), b"after")


def ticks(server):
    server.warm_up()
    silent = server.connect()
    until(lambda: not server.shim or server.stats()["dry_runs"] == 1)
    if server.shim:
        assert ("left" in server.inspect("ps")) == ("deadline" in sys.argv)
    gets_past(server)
    if "deadline" not in sys.argv:
        silent.sendall(post(b"late"))
    equal(rest_of(silent), b"too slow\n" if "deadline" in sys.argv else b"late")


def pushed(server):
    server.warm_up()
    with server.connect() as silent:
        until(lambda: not server.shim or server.stats()["dry_runs"] == 1)
        (server.folder / "news").touch()
        equal(silent.recv(4), b"news")


def relay(server):
    server.warm_up()
    equal([int(server.ask(get("/count"))) for _ in range(5)], list(range(13, 18)))
    assert not server.shim or server.errors().startswith(QUEUED)


def early_answers(server):
    server.warm_up()
    head = b"POST /echo HTTP/1.1\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n"
    with server.connect(head) as client:
        equal(client.recv(9), b"continue\n")
        client.sendall(b"ok")
        equal(rest_of(client), b"ok")
    equal(server.ask(post(b"x" * 99, "/refuse")[:-99]), b"too large\n")
    with server.connect(chunked([b"first"])[:-5]) as client:
        equal(client.recv(5), b"first")
    equal(server.ask(b"HELLO\n"), b"16\n")
    client = server.connect(b"GET /count HTTP/1.0\r\n")
    client.shutdown(socket.SHUT_WR)
    equal(rest_of(client), b"17\n")


def large_bodies(server):
    server.warm_up()
    for pieces in ([LARGE[:1 << 20]], [b"twenty bytes of text"] * 3000):
        request = post(b"".join(pieces))
        client = server.connect(request[:request.index(b"\r\n\r\n") + 4])
        server.holds(1)
        for piece in pieces:
            client.sendall(piece)
        equal(rest_of(client), b"".join(pieces))


def resets(server):
    server.warm_up()
    client = server.connect()
    server.holds(1)
    reset(client)
    equal(server.ask(get("/error")), b"%d\n" % errno.ECONNRESET)
    reset(server.connect())
    equal(server.ask(get("/error")), b"%d\n" % errno.ECONNRESET)
    reader = server.connect(get("/large"))
    gets_past(server)
    reader.recv(1)
    reset(reader)
    equal(server.ask(post(b"alive")), b"alive")
    until(lambda: not server.shim or server.stats()["buffered_bytes"] == 0)


def slow_reader(server):
    server.warm_up()
    readers = [server.connect(get("/large")) for _ in range(3)]
    gets_past(server)
    if server.shim:
        equal(server.stats()["drains"], 3)
        assert server.stats()["buffered_bytes"] > 0
    for reader in readers:
        equal(rest_of(reader), LARGE)


def after_reply(server):
    server.warm_up()
    for what in ("child", "dprintf", "duplicate", "read", "shutdown"):
        drains = server.shim and server.stats()["drains"]
        reader = server.connect(get("/large/" + what))
        until(lambda: not server.shim or server.stats()["drains"] == drains + 1)
        with reader, reader.makefile("rb") as stream:
            equal(stream.read(len(LARGE)), LARGE)
            if what == "read":
                reader.sendall(b"end\n")
            equal(stream.read(), b"" if what == "shutdown" else b"end")


def reply_outlives(server):
    server.warm_up()
    what = next(word for word in sys.argv if word in ("crash", "exit", "exec"))
    reader = server.connect(get("/large/" + what))
    until(lambda: not server.shim or server.helpers())
    if what != "exec" and server.shim:
        server.process.wait(PATIENCE)
    equal(rest_of(reader), LARGE + b"end" * (what == "exec"))
    until(lambda: not server.helpers())


def write_timeout(server):
    server.warm_up()
    with server.connect(get("/large")):
        # Nobody else is waiting, so the program meets its own timeout.
        until(lambda: len(os.listdir(f"/proc/{server.process.pid}/fd")) == 6)
        until(lambda: len(os.listdir(f"/proc/{server.process.pid}/fd")) == 5)
    equal(server.ask(get("/error")), b"%d\n" % errno.EAGAIN)


def paused_reader(server):
    server.warm_up()
    reader, other = server.connect(get("/large/read")), server.connect(post(b"other"))
    until(lambda: not server.shim or server.helpers())
    time.sleep(0.5)  # Several ticks.
    with reader, reader.makefile("rb") as stream:
        equal(stream.read(len(LARGE)), LARGE)
        reader.sendall(b"end\n")
        equal(stream.read(), b"end")
    equal(rest_of(other), b"other")


def acknowledged(server):
    server.warm_up()
    with server.connect(get("/large/ack")) as reader, reader.makefile("rb") as stream:
        time.sleep(1.5)  # Longer than the server allows, once the reply is out.
        equal(stream.read(len(LARGE)), LARGE)
        reader.sendall(b"thanks\n")
        equal(stream.read(), b"thanks")
    assert not server.shim or server.stats()["drains"] == 1


def paused_at_edge(server):
    server.warm_up()
    reader = server.connect(get("/large"))
    time.sleep(0.2)
    equal(rest_of(reader), LARGE)
    assert not server.shim or server.stats()["mode"] == "queue"


def lock_released(server):
    server.warm_up()
    with server.connect(get("/large")), open(server.folder / "lock") as lock:
        until(lambda: not server.shim or server.stats()["drains"] == 1)
        server.process.kill(), server.process.wait()
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def bound(server):
    server.warm_up()
    readers = [server.connect(get("/large")) for _ in range(8)]
    most = 96 << 20 >> 3
    until(lambda: not server.shim or server.stats()["buffered_bytes"] > most - (2 << 20))
    for reader in readers:
        assert not server.shim or server.stats()["buffered_bytes"] < most + (2 << 20)
        equal(rest_of(reader), LARGE)


def full_table(server):
    server.warm_up()
    room = server.ask(get("/room"))
    stalled = [server.connect() for _ in range(100)]
    if server.shim and "raisable" in sys.argv:
        server.holds(100)
        equal(server.ask(get("/room")), room)
    for client in stalled:
        client.sendall(get("/room"))
        equal(rest_of(client), room)


def change_while_held(server):
    path = next(word for word in sys.argv if word in ("/fill", "/drop"))
    server.warm_up()
    changer, held = server.connect(), server.connect()
    server.holds(2)
    changer.sendall(get(path))
    rest_of(changer)
    held.sendall(get("/count"))
    equal(rest_of(held), b"14\n")
    equal(server.ask(get("/count")), b"15\n")


def no_hang_without_shim(server):
    server.warm_up()
    changer, held = server.connect(), server.connect()
    server.holds(2)
    changer.sendall(get("/unshim"))
    rest_of(changer)
    held.sendall(post(b"held"))
    equal(server.ask(post(b"next")), b"next")
    with contextlib.suppress(ConnectionResetError):
        equal(rest_of(held), b"held")


def burst(server):
    for _ in range(4):
        server.warm_up()
    silent = [server.connect() for _ in range(20)]
    until(lambda: not server.shim or server.helpers())
    for client in silent:
        client.sendall(get("/count"))
    equal(sorted(int(rest_of(client)) for client in silent), list(range(49, 69)))
    equal(server.ask(get("/count")), b"69\n")


def workers(server):
    for _ in range(4):
        server.warm_up()
    requests = [post(b"%d" % number) for number in range(20)]
    stalled = [server.connect(request[:-1]) for request in requests]
    if server.shim:
        until(server.helpers)
    if server.shim and "retire" not in sys.argv:
        victim = int(server.ask(get("/pid")))
        until(lambda: "held" in server.inspect("ps", pid=server.helpers()[0].name).splitlines()[-1])
        os.kill(victim, signal.SIGKILL)
    for client, request in zip(stalled, requests):
        client.sendall(request[-1:])
    equal([rest_of(client) for client in stalled], [b"%d" % number for number in range(20)])


def stop(server):
    server.warm_up()
    silent = server.connect()
    server.holds(1)
    server.settle()
    server.process.terminate()
    if not server.shim and {"ppoll", "signalfd"} & set(sys.argv):
        silent.shutdown(socket.SHUT_WR)  # It is being read from, with the signal blocked.
    equal(server.process.wait(PATIENCE), 0)
    with contextlib.suppress(ConnectionResetError):
        equal(rest_of(silent), b"")
    until(lambda: not server.helpers())


def signal_upload(server):
    """Returns a client that had sent all but two bytes when the signal came."""
    server.warm_up()
    client = server.connect(post(b"xyz")[:-3])
    server.holds(1)
    client.sendall(b"x")
    server.settle()
    server.process.send_signal(signal.SIGUSR2 if "usr2" in sys.argv else signal.SIGTERM)
    return client


def stop_during_upload(server):
    client = signal_upload(server)
    until(lambda: not server.shim or server.stats()["held_clients"] == 0)
    # ppoll lets no signal through while a client is waiting.
    late = None if {"closes_listener", "ppoll"} & set(sys.argv) else server.connect(post(b"late"))
    client.sendall(b"yz")
    equal(rest_of(client), b"xyz")
    equal(server.process.wait(PATIENCE), 0)
    with contextlib.suppress(ConnectionResetError):
        equal(rest_of(late) if late else b"", b"")


def stop_before_held(server):
    server.warm_up()
    first = server.connect(post(b"xy")[:-2])
    others = [server.connect() for _ in range(3)]
    server.holds(4)
    first.sendall(b"x")
    server.settle()
    server.process.terminate()
    server.holds(3)
    for client in others:
        client.sendall(post(b"late"))
    first.sendall(b"y")
    equal((rest_of(first), server.process.wait(PATIENCE)), (b"xy", 0))
    assert all(map(is_reset, others))


def alarm_on_time(server):
    """The next upload has always begun, and the server's alarm ends it all the same."""
    server.warm_up()
    client = server.connect(post(b"xy")[:-1])
    with contextlib.suppress(ConnectionError):
        for _ in range(60):
            following = server.connect(post(b"xy")[:-1])
            time.sleep(0.1)
            client.sendall(b"y")
            rest_of(client)
            client = following
        raise AssertionError("the alarm has not rung")
    equal(server.process.wait(PATIENCE), 0)


def stop_interrupts_upload(server):
    with signal_upload(server) as client:
        equal(server.process.wait(PATIENCE), 0)
        equal(rest_of(client), b"")


def stop_during_uploads(server):
    for _ in range(4):
        server.warm_up()
    clients = [server.connect(post(b"xyz")[:-3]) for _ in range(2)]
    until(lambda: not server.shim or server.helpers())
    # Each worker has its eye on the signals before long, whether or not it has met a held client.
    until(lambda: not server.shim or all(map(has_signalfd, server.workers())))
    for client in clients:
        client.sendall(b"x")
    server.settle()
    workers = server.workers()
    server.process.send_signal(signal.SIGSTOP)
    for worker in workers:
        os.kill(worker, signal.SIGTERM)
    until(lambda: not any(map(has_signalfd, workers)))
    for client in clients:
        client.sendall(b"yz")
    equal([rest_of(client) for client in clients], [b"xyz"] * 2)


def has_signalfd(pid):
    with contextlib.suppress(FileNotFoundError):
        return any("signalfd" in os.readlink(each) for each in os.scandir(f"/proc/{pid}/fd"))


def idle_after_upload(server):
    server.warm_up()
    client = server.connect(post(b"x" * 25)[:-25])
    for _ in range(25):
        time.sleep(0.05)
        client.sendall(b"x")
    equal(rest_of(client), b"x" * 25)
    equal(server.ask(post(b"next")), b"next")
    equal(server.process.wait(PATIENCE), 0)


def idle_beside_upload(server):
    for _ in range(4):
        server.warm_up()
    reports = server.process.stdout.fileno()
    os.set_blocking(reports, False)
    client, sent, timeouts = server.connect(post(b"x" * 1000)[:-1000]), 0, []
    while len(timeouts) < 3:
        sent += client.send(b"x")
        assert sent < 400, "no worker's poll times out"
        time.sleep(0.05)
        with contextlib.suppress(BlockingIOError):
            timeouts += os.read(reports, 4096).split()
        if sent < 10:
            timeouts.clear()
    client.sendall(b"x" * (1000 - sent))
    equal(rest_of(client), b"x" * 1000)


def duplex(server):
    server.warm_up()
    client = server.connect(get("/large/duplex"))
    # Natively this server would have to be read from first. One with a buffer of its own need not.
    reply = b"" if server.shim else client.makefile("rb").read(len(LARGE))
    until(lambda: not server.shim or server.stats()["drains"] == 1)
    for _ in range(3):
        time.sleep(0.1)
        client.sendall(LARGE)
    client.shutdown(socket.SHUT_WR)
    equal(reply + rest_of(client), LARGE + b"%d\n" % (3 * len(LARGE)))


def service_stop(server):
    for _ in range(4):
        server.warm_up()
    with server.connect():
        until(lambda: not server.shim or server.helpers())
        for helper in server.helpers():
            os.kill(int(helper.name), signal.SIGTERM)
        workers = server.workers()[1:]
        server.process.kill(), server.process.wait()
        for worker in workers:
            os.kill(worker, signal.SIGKILL)
        until(lambda: not server.helpers())


def group_replaced(server):
    for _ in range(4):
        server.warm_up()
    clients = [server.connect() for _ in range(4)]
    until(lambda: not server.shim or server.helpers())
    server.settle()
    time.sleep(0.5)  # The dry runs, by which new workers would show themselves, are over.
    os.killpg(server.process.pid, signal.SIGTERM)
    time.sleep(0.3)  # Several of the helper's ticks.
    for client in clients[2:]:  # Natively the first two die with their workers.
        client.sendall(post(b"kept"))
    equal([rest_of(client) for client in clients[2:]], [b"kept"] * 2)


def container_ends(server):
    server.warm_up()
    with server.connect(get("/large/exit")) as reader:
        time.sleep(2.5 * server.shim)  # Longer than an exit waits elsewhere.
        equal(rest_of(reader), LARGE)


def is_reset(client):
    try:
        rest_of(client)
    except ConnectionResetError:
        return True
    return False


def helper_killed(server):
    server.warm_up()
    reader = server.connect(get("/large"))
    gets_past(server)
    os.killpg(server.process.pid, signal.SIGKILL)
    assert is_reset(reader) or not server.shim


def aborted_reply(server):
    server.warm_up()
    reader = server.connect(get("/large/abort"))
    until(lambda: not server.shim or server.stats()["drains"] == 1)
    assert is_reset(reader)


def left_alone(server):
    server.warm_up()
    with server.connect():
        equal(server.ask(post(b"child")), b"child")
    equal((server.errors(), server.helpers()), ("", []))
    if server.shim:
        equal(server.stats()["mode"], "idle")


def never(server):
    server.warm_up()
    with server.connect() as silent, server.connect(get("/count")) as second:
        silent.sendall(get("/count"))
        equal((rest_of(silent), rest_of(second)), (b"13\n", b"14\n"))
    equal(server.errors(), "")
    if server.shim:
        equal(server.stats()["mode"], "idle")


def inspection(server):
    if not server.shim:
        return
    server.warm_up()
    with server.connect(b"GET /count") as held, server.connect(get("/large")):
        gets_past(server)
        server.holds(1)
        stats = server.stats()
        equal([stats[name] for name in ("mode", "coroutines", "drains")], ["queue", 2, 1])
        heading, _, *rows = server.inspect("ps").splitlines()
        assert heading.startswith("mode queue: 1 held client, ") and heading.endswith(" buffered bytes")
        equal([row.split()[2] for row in rows], ["held", "draining"])
        assert f" 127.0.0.1:{held.getsockname()[1]} " in rows[0] and rows[0].endswith(" read, 10 bytes")
        assert "# TYPE coshim_held_clients gauge" in server.inspect("stats", "--prometheus")


def mixed(server):
    def converse(seed):
        chance = random.Random(seed)
        body = chance.randbytes(chance.choice([0, 10, 5000]))
        request = chance.choice([post(body), chunked([body] * (body != b""))])
        cut = chance.randrange(len(request) + 1)
        client = server.connect(request[:cut], seed)
        if chance.random() < 0.3:
            time.sleep(chance.choice([0.001, 0.02, 0.3]))
        if chance.random() < 0.1:
            return reset(client)
        if request[cut:]:
            client.sendall(request[cut:])
        equal(rest_of(client), body)

    server.warm_up()
    with ThreadPoolExecutor(16 if server.shim else 2) as pool:
        list(pool.map(converse, range(400 if server.shim else 20)))


if __name__ == "__main__":
    name, *words = sys.argv[1:]
    if "unpatched" in words:
        forbid_patching()
    overlap = "never" if name == "never" else "auto"
    # The server is a grandchild of the namespace's first process.
    container = ["unshare", "-Urpf", "sh", "-c", '("$@"; true); true', "sh"] * (name == "container_ends")
    if container and os.system("unshare -Urpf true") != 0:
        sys.exit(SKIP)

    def run(shim):
        with Server(shim, [*container, BUILD / "tests/queue/server", *words], overlap=overlap) as running:
            globals()[name](running)

    with ThreadPoolExecutor(2) as both:
        list(both.map(run, (False, True)))
