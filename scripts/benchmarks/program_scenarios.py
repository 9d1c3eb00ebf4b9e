"""Programs that are no servers: thread operations, start-up, and work that coshim cannot make cheaper."""
import os
import time
from collections.abc import Callable, Mapping
from functools import partial
from statistics import median

from model import (NATIVE, SHIM, THREADS, Figures, Scenario, Turns, adds_under, afresh, cpu, gain, memory,
                   wall, within)
from processes import (BUILD, ONE_CPU, PROGRAMS, TWO_CPUS, Launch, both_ways, figures_in, output_of,
                       scratch_folder)

STARTS = 50


def workload(name: str) -> Callable[[Launch], Turns]:
    def measure(launch: Launch) -> Figures:
        with scratch_folder() as folder:
            return figures_in(output_of(launch, [PROGRAMS / "workloads", name], folder))

    return lambda launch: afresh(partial(measure, launch))


def start_up(environment: Mapping[str, str]) -> Figures:
    times = []
    for _ in range(STARTS):
        start = time.perf_counter()
        os.waitpid(os.posix_spawn("/bin/true", ["true"], environment), 0)
        times.append(time.perf_counter() - start)
    return {"wall_us": median(times) * 1e6}


def start_up_preloaded() -> Turns:
    """Without the launcher's own time, but with its name for the library, which suits LD_PRELOAD."""
    library = output_of(ONE_CPU, [BUILD / "coshim", "printenv", "LD_PRELOAD"]).strip()
    return afresh(partial(start_up, {"LD_PRELOAD": library}))


SCENARIOS = [
    Scenario("create-join", both_ways(workload("create-join")), [cpu(gain(10), per="thread")], rounds=11),
    Scenario("ping-pong", both_ways(workload("ping-pong")), [cpu(gain(10), per="round trip")], rounds=5),
    Scenario("waiters-100k", {SHIM: partial(workload("waiters"), ONE_CPU.shimmed())},
             [cpu(per="thread"), memory(per="thread"), THREADS], rounds=3),
    Scenario("start-preload", {SHIM: start_up_preloaded, NATIVE: lambda: afresh(partial(start_up, {}))},
             [wall(adds_under(300), per="run of /bin/true")], rounds=31),
    Scenario("start-runtime", both_ways(workload("first-thread")),
             [wall(adds_under(10_000), per="first thread")], rounds=31),
    Scenario("compute", both_ways(workload("compute"), TWO_CPUS),
             [cpu(within(1.03, NATIVE), per="thread"), wall(within(1.03, NATIVE), per="thread")],
             rounds=9),
    Scenario("files", both_ways(workload("files"), TWO_CPUS),
             [cpu(within(1.03, NATIVE), per="fsync and 256 reads"), wall(per="fsync and 256 reads")],
             rounds=21),
]
