"""MariaDB with a thread per connection, natively and under coshim, beside its own thread pool."""
import getpass
import re
import shutil
import signal
import time
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from statistics import median

from model import BenchError, Scenario, Target, Turns, cpu, p99, within
from processes import (LOAD_CPU, ONE_CPU, PROGRAMS, Command, Launch, Server, both_ways, output_of,
                       require_descriptors, running, scratch_folder, serving, wait_until)

CLIENTS = 1000
SLICE_SECONDS = 0.4
LATENCY_SECONDS = 5  # The first, in which the clients get going, does not count.
POOL = "pool-of-threads"
REPORT = re.compile(r"\[ \d+s \].* lat \(ms,99%\): ([\d.]+)")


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


def queries_so_far(data: Path) -> int:
    """All of sysbench's queries are prepared statements."""
    return int(output_of(LOAD_CPU, ["mariadb", "--no-defaults", "-S", "socket", "-u", "root", "-BNe",
                                    "SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'"], data).split()[1])


def slices(server: Server, test: str, data: Path) -> Turns:
    """Stops sysbench between rounds. That would count as latency, so p99 is taken before the first stop."""
    command = sysbench(server, test, f"--threads={CLIENTS}", "--time=0", "--report-interval=1",
                       "--percentile=99", "run")
    log = data.with_name("sysbench.log")

    def latencies() -> list[float]:
        return [float(each) for each in REPORT.findall(log.read_text())]

    with log.open("wb") as output, running(LOAD_CPU, command, stdout=output) as load:
        def pause() -> None:
            load.send_signal(signal.SIGSTOP)
            server.drain()

        try:
            wait_until(lambda: len(latencies()) >= LATENCY_SECONDS, load, "sysbench did not get going")
            pause()
            p99_ms = median(latencies()[1:LATENCY_SECONDS])
            yield {}
            # A round pays for all since the one before, so work left to background threads is counted.
            cpu_before, queries_before = server.cpu_seconds(), queries_so_far(data)
            while True:
                load.send_signal(signal.SIGCONT)
                time.sleep(SLICE_SECONDS)
                pause()
                cpu_now, queries = server.cpu_seconds(), queries_so_far(data)
                if load.poll() is not None or queries == queries_before:
                    raise BenchError("sysbench made no progress")
                yield {"cpu_us": (cpu_now - cpu_before) / (queries - queries_before) * 1e6, "p99_ms": p99_ms}
                cpu_before, queries_before = cpu_now, queries
        except BenchError as error:
            raise BenchError(f"{error}\n{log.read_text()[-300:].strip()}") from None


def scenario(name: str, test: str, *targets: Target) -> Scenario:
    def turns(launch: Launch, handling: str = "one-thread-per-connection") -> Turns:
        require_descriptors(3 * CLIENTS)
        with scratch_folder() as folder:
            data = shutil.copytree(template(), folder / "data")
            with mariadb(launch, data, f"--thread-handling={handling}") as server:
                yield from slices(server, test, data)

    return Scenario(name, {**both_ways(turns), POOL: partial(turns, ONE_CPU, POOL)},
                    [cpu(*targets, per="query"), p99()], rounds=13)


SCENARIOS = [
    scenario("mariadb-point-select", "oltp_point_select", within(1.0, POOL)),
    scenario("mariadb-read-write", "oltp_read_write"),
]
