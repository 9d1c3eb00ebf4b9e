"""How long a thread waits beside other work, and what a second CPU adds."""
from collections.abc import Callable
from functools import partial

from model import NATIVE, Figures, Scenario, Turns, afresh, p99, wall, within
from processes import ONE_CPU, PROGRAMS, TWO_CPUS, Launch, both_ways, figures_in, output_of

ON_ONE = "coshim on one CPU"


def case(name: str) -> Callable[[Launch], Turns]:
    def measure(launch: Launch) -> Figures:
        return figures_in(output_of(launch, [PROGRAMS / "latencies", name]))

    return lambda launch: afresh(partial(measure, launch))


def latency(name: str, per: str) -> Scenario:
    return Scenario(f"latency-{name}", both_ways(case(name), TWO_CPUS),
                    [wall(within(2, NATIVE), per=per), p99()], rounds=5)


SCENARIOS = [
    latency("hand-off", "job, until its worker starts"),
    latency("bursts", "1 ms sleep, beyond that"),
    latency("computing", "1 ms sleep, beyond that"),
    latency("blocking", "1 ms sleep, beyond that"),
    latency("readers", "datagram"),
    Scenario("timed-waits",
             {**both_ways(case("timed-waits"), TWO_CPUS),
              ON_ONE: partial(case("timed-waits"), ONE_CPU.shimmed())},
             [wall(within(0.55, ON_ONE), per="round trip")], rounds=5),
]
