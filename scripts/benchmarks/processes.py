"""Starts servers and loads, each on its own CPUs and under a time limit."""
import os
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from model import NATIVE, SHIM, BenchError, Contenders, Figures

BUILD = Path(os.environ["BUILD"])
PROGRAMS = BUILD / "scripts/benchmarks"
CPUS = sorted(os.sched_getaffinity(0))
TIME_LIMIT = 120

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


def both_ways(measure: Callable[[Launch], Figures], launch: Launch = ONE_CPU) -> Contenders:
    return {SHIM: partial(measure, launch.shimmed()), NATIVE: partial(measure, launch)}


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


def figures_of(launch: Launch, command: Command, folder: Path | None = None) -> Figures:
    pairs = (word.split("=") for word in output_of(launch, command, folder).split())
    return {key: float(value) for key, value in pairs}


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
    return f":{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    def cpu_seconds(self) -> float:
        return time.clock_gettime(~self.pid << 3 | 2)  # the id that clock_getcpuclockid(3) gives

    def load(self, mode: str, connections: int, seconds: float, *more: object) -> Figures:
        command = [PROGRAMS / "load", mode, self.port, self.pid, connections, seconds, *more]
        return figures_of(LOAD_CPU, command)


@contextmanager
def serving(launch: Launch, command_for: Callable[[int], Command]) -> Iterator[Server]:
    """Runs the command that serves a given port. A failure is reported with the server's last words."""
    port = free_port()
    with tempfile.TemporaryFile() as log, subprocess.Popen(
        launch.words(command_for(port)), stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=log
    ) as process:
        try:
            deadline = time.monotonic() + TIME_LIMIT
            while not is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise BenchError("the server did not start")
                time.sleep(0.02)
            yield Server(process.pid, port)
        except BenchError as error:
            log.seek(0)
            raise BenchError(f"{error}\n{log.read()[-500:].decode(errors='replace')}".strip()) from None
        finally:
            process.kill()
