"""The bundled echo servers under coshim, beside native threads, hand-written epoll and Go."""
from contextlib import AbstractContextManager
from functools import partial

from model import (NATIVE, SHIM, THREADS, Figures, Measure, Scenario, Turns, afresh, cpu, gain, memory, p99,
                   within)
from processes import ONE_CPU, PROGRAMS, TWO_CPUS, Launch, Server, require_descriptors, serving

EPOLL = "epoll"


def echo_server(launch: Launch, program: str, *arguments: int) -> AbstractContextManager[Server]:
    return serving(launch, lambda port: [PROGRAMS / f"echo_{program}", *arguments, port])


def echo(name: str, connections: int, *measures: Measure, mode: str = "echo", big: bool = False,
         launch: Launch = ONE_CPU) -> Scenario:
    """The name's first word is the server's shape."""

    def idle(how: Launch, program: str, *arguments: int) -> Figures:
        with echo_server(how, program, *arguments) as server:
            return server.idle(connections)

    def turns(how: Launch, program: str, *arguments: int) -> Turns:
        require_descriptors(connections)
        if mode == "idle":  # A server's growth can be measured only once.
            yield from afresh(partial(idle, how, program, *arguments))
        else:
            with echo_server(how, program, *arguments) as server:
                yield from server.slices(mode, connections, 65536 if big else 64)

    shape = name.split("-")[0]
    suffix = "_64k" if big else ""
    # Natively an iterative server cannot hold two connections, so its users run threads, as the library's do.
    native = "threads" if shape in ("iterative", "library") else shape
    return Scenario(name, {
        SHIM: partial(turns, launch if shape == "library" else launch.shimmed(), shape + suffix),
        NATIVE: partial(turns, launch, native + suffix),
        EPOLL: partial(turns, launch, EPOLL + suffix),
        "Go": partial(turns, launch, "go", 65536 if big else 1024),
    }, measures, rounds=1 if mode == "idle" else 7 if connections > 1000 else 25)


SCENARIOS = [
    echo("threads-1", 1, cpu(gain(0.9))),
    echo("threads-10", 10, cpu()),
    echo("threads-100", 100, cpu(gain(1.8), within(1.1, EPOLL))),
    echo("threads-1k", 1000, cpu()),
    echo("threads-10k", 10_000, cpu(gain(1.5), within(1.15, EPOLL)), p99(within(0.6, NATIVE)), THREADS),
    echo("threads-churn", 50, cpu(gain(2), within(1.3, EPOLL)), mode="churn"),
    echo("threads-memory", 10_000, memory(gain(2.8)), mode="idle"),
    echo("threads-64k", 100, cpu(), big=True),
    echo("threads-two-loops", 1000, cpu(), p99(), launch=TWO_CPUS),
    echo("chatty-100", 100, cpu(gain(5), within(1.6, EPOLL))),
    echo("pipeline-100", 100, cpu(gain(3), within(1.15, EPOLL))),
    echo("pipeline-10k", 10_000, cpu(gain(6), within(1.2, EPOLL))),
    echo("iterative-10k", 10_000, cpu(gain(1.5), within(1.1, EPOLL))),
    echo("iterative-churn", 50, cpu(gain(2), within(1.2, EPOLL)), mode="churn"),
    echo("iterative-memory", 10_000, memory(gain(16)), mode="idle"),
    echo("library-100", 100, cpu(within(1.1, EPOLL))),
    echo("library-10k", 10_000, cpu(within(1.1, EPOLL))),
]
