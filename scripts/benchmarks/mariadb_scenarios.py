"""MariaDB with a thread per connection, natively and under coshim, beside its own thread pool."""
import getpass
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from statistics import mean, median

from model import BenchError, Figures, Scenario, Target, cpu, p99, within
from processes import (LOAD_CPU, ONE_CPU, PROGRAMS, TIME_LIMIT, Command, Launch, Server, both_ways, output_of,
                       require_descriptors, scratch_folder, serving)

CLIENTS = 1000
SECONDS = 5  # The first, in which the clients get going, and the last, in which they leave, do not count.
POOL = "pool-of-threads"
REPORT = re.compile(r"\[ \d+s \].* qps: ([\d.]+) .* lat \(ms,99%\): ([\d.]+)")


def options(data: Path) -> Command:
    return ["--no-defaults", f"--datadir={data}", f"--user={getpass.getuser()}", "--skip-name-resolve",
            "--innodb-log-file-size=64M"]


def mariadb(launch: Launch, data: Path, *more: str) -> AbstractContextManager[Server]:
    return serving(launch, lambda port: [
        "mariadbd", *options(data), "--bind-address=127.0.0.1", f"--port={port}", "--socket=socket",
        f"--max-connections={2 * CLIENTS}", "--max-prepared-stmt-count=100000", *more])


def sysbench(server: Server, test: str, *more: str) -> Command:
    return ["sysbench", test, "--db-driver=mysql", "--mysql-host=127.0.0.1", f"--mysql-port={server.port}",
            "--mysql-user=root", "--mysql-db=test", "--table-size=100000", "--rand-type=uniform", *more]


def template() -> Path:
    """A filled database, made once and kept in the build directory."""
    kept = PROGRAMS / "mariadb-data"
    if not kept.exists():
        with scratch_folder() as folder:
            data = folder / "data"
            output_of(LOAD_CPU, ["mariadb-install-db", *options(data),
                                 "--auth-root-authentication-method=normal"])
            with mariadb(ONE_CPU, data) as server:
                output_of(LOAD_CPU, sysbench(server, "oltp_read_write", "prepare"))
                output_of(LOAD_CPU, ["mariadb-admin", "--no-defaults", "-S", "socket", "-u", "root",
                                     "shutdown"], data)
            data.rename(kept)
    return kept


@contextmanager
def reports_of(command: Command) -> Iterator[Iterator[str]]:
    words = LOAD_CPU.words(["timeout", "--foreground", TIME_LIMIT, *command])
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        assert process.stdout
        try:
            yield iter(process.stdout)
        finally:
            process.terminate()


def load(server: Server, test: str) -> Figures:
    """Reads the server's CPU time as each second's report arrives, which leaves connecting out."""
    command = sysbench(server, test, f"--threads={CLIENTS}", f"--time={SECONDS}", "--report-interval=1",
                       "--percentile=99", "run")
    clocks, rates, latencies, line = [], [], [], ""
    with reports_of(command) as lines:
        for line in lines:
            if report := REPORT.match(line):
                clocks.append((server.cpu_seconds(), time.monotonic()))
                rates.append(float(report[1]))
                latencies.append(float(report[2]))
            if len(rates) == SECONDS - 1:
                break
    if len(rates) < SECONDS - 1 or not any(rates[1:]):
        raise BenchError(f"sysbench made no progress: {line.strip()}")
    busy = (clocks[-1][0] - clocks[0][0]) / (clocks[-1][1] - clocks[0][1])
    return {"cpu_us": busy / mean(rates[1:]) * 1e6, "p99_ms": median(latencies[1:])}


def scenario(name: str, test: str, *targets: Target) -> Scenario:
    def measure(launch: Launch, handling: str = "one-thread-per-connection") -> Figures:
        require_descriptors(3 * CLIENTS)
        with scratch_folder() as folder:
            shutil.copytree(template(), folder / "data")
            with mariadb(launch, folder / "data", f"--thread-handling={handling}") as server:
                return load(server, test)

    return Scenario(name, {**both_ways(measure), POOL: partial(measure, ONE_CPU, POOL)},
                    [cpu(*targets, per="query"), p99()])


SCENARIOS = [
    scenario("mariadb-point-select", "oltp_point_select", within(1.0, POOL)),
    scenario("mariadb-read-write", "oltp_read_write"),
]
