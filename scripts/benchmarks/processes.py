"""Starts servers and loads, each on its own CPUs and under a time limit."""
import os
import resource
import select
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import IO

from model import NATIVE, SHIM, BenchError, Contenders, Figures, Turns

BUILD = Path(os.environ["BUILD"])
PROGRAMS = BUILD / "scripts/benchmarks"
CPUS = sorted(os.sched_getaffinity(0))
TIME_LIMIT = 120
SLICE_SECONDS = 0.05  # or a few requests on each connection, if that takes longer
MOST_SHIM_THREADS = 1000

Command = Sequence[object]


@dataclass(frozen=True)
class Launch:
    """How to start a program: on which CPUs, and behind which command."""

    cpus: Sequence[int] = (CPUS[0],)
    prefix: Command = ()

    def shimmed(self) -> "Launch":
        return replace(self, prefix=[BUILD / "coshim", "run", f"--loops={len(self.cpus)}", "--"])

    def words(self, command: Command) -> list[str]:
        return ["taskset", "-c", ",".join(map(str, self.cpus)), *map(str, [*self.prefix, *command])]


ONE_CPU = Launch()
TWO_CPUS = Launch(CPUS[:2])
LOAD_CPU = Launch(CPUS[-1:])


def both_ways(turns: Callable[[Launch], Turns], launch: Launch = ONE_CPU) -> Contenders:
    return {SHIM: partial(turns, launch.shimmed()), NATIVE: partial(turns, launch)}


def output_of(launch: Launch, command: Command, folder: Path | None = None) -> str:
    try:
        done = subprocess.run(launch.words(command), cwd=folder, capture_output=True, text=True,
                              timeout=TIME_LIMIT)
    except subprocess.TimeoutExpired:
        raise BenchError(f"{command[0]} took over {TIME_LIMIT} s") from None
    if done.returncode != 0:
        last_words = (done.stderr or done.stdout)[-500:].strip()
        raise BenchError(f"{command[0]} ended with {done.returncode}: {last_words}")
    return done.stdout


def figures_in(text: str) -> Figures:
    return {key: float(value) for key, value in (word.split("=") for word in text.split())}


@contextmanager
def running(launch: Launch, command: Command, stdin: int = subprocess.DEVNULL,
            stdout: int | IO[bytes] = subprocess.DEVNULL) -> Iterator[subprocess.Popen[bytes]]:
    """Ends the process and its children, even if stopped. A failure is reported with its last words."""
    with tempfile.TemporaryFile() as log, subprocess.Popen(
        launch.words(command), bufsize=0, stdin=stdin, stdout=stdout, stderr=log, process_group=0
    ) as process:
        try:
            yield process
        except (BenchError, OSError) as error:
            log.seek(0)
            raise BenchError(f"{error}\n{log.read()[-500:].decode(errors='replace')}".strip()) from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(is_done: Callable[[], bool], process: subprocess.Popen[bytes], failure: str) -> None:
    deadline = time.monotonic() + TIME_LIMIT
    while not is_done():
        if process.poll() is not None or time.monotonic() > deadline:
            raise BenchError(failure)
        time.sleep(0.02)


def line_from(process: subprocess.Popen[bytes]) -> str:
    assert process.stdout
    if not select.select([process.stdout], [], [], TIME_LIMIT)[0]:
        raise BenchError(f"the load took over {TIME_LIMIT} s")
    line = process.stdout.readline()
    if not line.endswith(b"\n"):
        raise BenchError(f"the load ended with {process.wait()}")
    return line.decode()


def require_descriptors(count: int) -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < count + 100:
        raise BenchError(f"it needs {count + 100} descriptors, and ulimit -Hn is {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """In the build directory, as /tmp may be in memory, where fsync costs nothing."""
    with tempfile.TemporaryDirectory(dir=PROGRAMS) as folder:
        yield Path(folder)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    """Does not connect, which would start the runtime before the server's memory is first read."""
    with open("/proc/net/tcp") as table:
        next(table)
        # Listeners come first, and other contenders' connections make the rest slow to read.
        listeners = takewhile(lambda line: " 00000000:0000 0A " in line, table)
        return any(f":{port:04X} " in line for line in listeners)


def cpu_seconds_of(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # the id that clock_getcpuclockid(3) gives


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    launch: Launch

    def cpu_seconds(self) -> float:
        return cpu_seconds_of(self.pid)

    def cpu_seconds_of_group(self) -> float:
        """With its children, and those that they have reaped."""
        total = 0.0
        for pid in map(int, output_of(LOAD_CPU, ["pgrep", "--pgroup", self.pid]).split()):
            with suppress(OSError):
                reaped = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
                total += cpu_seconds_of(pid) + sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")
        return total

    def drain(self) -> None:
        """Waits, for a second at most, until the server has run out of work."""
        for _ in range(50):
            before = self.cpu_seconds_of_group()
            time.sleep(0.02)
            if self.cpu_seconds_of_group() - before < 0.002:
                return

    def idle(self, connections: int) -> Figures:
        command = [PROGRAMS / "load", "idle", self.port, self.pid, connections, 0.3]
        return figures_in(output_of(LOAD_CPU, command))

    def slices(self, mode: str, connections: int, *more: object) -> Turns:
        command = [PROGRAMS / "load", "--slices", mode, self.port, self.pid, connections, SLICE_SECONDS,
                   *more]
        with running(LOAD_CPU, command, subprocess.PIPE, subprocess.PIPE) as load:
            assert load.stdin
            # Stops before the native server's threads, added to these, could exhaust the machine.
            if figures_in(line_from(load))["threads"] > MOST_SHIM_THREADS and self.launch.prefix:
                raise BenchError("the server runs kernel threads, not coroutines")
            yield {}
            while True:
                load.stdin.write(b"\n")
                yield figures_in(line_from(load))


@contextmanager
def serving(launch: Launch, command_for: Callable[[int], Command]) -> Iterator[Server]:
    """Runs the command that serves a given port."""
    port = free_port()
    with running(launch, command_for(port)) as process:
        wait_until(partial(is_listening, port), process, "the server did not start")
        yield Server(process.pid, port, launch)
