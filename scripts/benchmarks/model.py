"""What a benchmark is: contenders, the figures to compare, and the targets to hold them against."""
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

SHIM = "coshim"
NATIVE = "native"

Figures = dict[str, float]
# A contender yields once when it is set up, then the figures of each round, and is idle in between.
# Closing it ends its processes.
Turns = Generator[Figures, None, None]
Contenders = Mapping[str, Callable[[], Turns]]


class BenchError(Exception):
    """A measurement that could not be made."""


def afresh(measure: Callable[[], Figures]) -> Turns:
    """A contender that keeps nothing from one round to the next."""
    yield {}
    while True:
        yield measure()


@dataclass(frozen=True)
class Samples:
    """One figure of each contender in each round. Machines drift, so only a round's own are compared."""

    rounds: Sequence[Figures]

    def of(self, contender: str) -> float:
        return median(figures[contender] for figures in self.rounds)

    def ratio(self, over: str, under: str) -> float:
        return median(row[over] / row[under] if row[under] else float("inf") for row in self.rounds)

    def excess(self) -> float:
        return median(figures[SHIM] - figures[NATIVE] for figures in self.rounds)


@dataclass(frozen=True)
class Target:
    text: str
    met: Callable[[Samples], bool]


def gain(least: float) -> Target:
    return Target(f"gain ≥ {least}x", lambda samples: samples.ratio(NATIVE, SHIM) >= least)


def within(most: float, rival: str) -> Target:
    return Target(f"≤ {most}x {rival}", lambda samples: samples.ratio(SHIM, rival) <= most)


def adds_under(most: float) -> Target:
    return Target(f"< native + {most:,}", lambda samples: samples.excess() < most)


@dataclass(frozen=True)
class Measure:
    key: str
    label: str
    targets: Sequence[Target] = ()


def cpu(*targets: Target, per: str = "request", key: str = "cpu_us") -> Measure:
    return Measure(key, f"CPU µs per {per}", targets)


def wall(*targets: Target, per: str) -> Measure:
    return Measure("wall_us", f"elapsed µs per {per}", targets)


def p99(*targets: Target) -> Measure:
    return Measure("p99_ms", "p99 ms", targets)


def memory(*targets: Target, per: str = "connection") -> Measure:
    return Measure("kib", f"KiB per {per}", targets)


THREADS = Measure("threads", "kernel threads")


@dataclass(frozen=True)
class Scenario:
    name: str
    contenders: Contenders
    measures: Sequence[Measure]
    rounds: int


@dataclass(frozen=True)
class Result:
    scenario: Scenario
    rounds: Sequence[Mapping[str, Figures]]

    def samples(self, key: str) -> Samples:
        return Samples([{name: figures[key] for name, figures in row.items()} for row in self.rounds])
