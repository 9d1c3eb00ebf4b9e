"""Measures the same binaries natively and under coshim, in interleaved rounds.

A server gets one CPU and its load another. A scenario's servers stay up together and get load in turn, in
short slices, so that a change in the machine's speed falls on all alike. Cost is the server's CPU time per
request. Tables go to stdout as Markdown, progress to stderr.
The exit status is 1 if a target is missed or a scenario does not complete.
"""
import argparse
import signal
import sys
import textwrap
import time
from contextlib import ExitStack, closing

import echo_scenarios
import latency_scenarios
import mariadb_scenarios
import page
import program_scenarios
import queue_scenarios
import report
import server_scenarios
import web_scenarios
from model import BenchError, Figures, Result, Scenario
from processes import ONE_CPU, PROGRAMS, output_of

SCENARIOS = {scenario.name: scenario
             for module in (web_scenarios, echo_scenarios, queue_scenarios, program_scenarios,
                            server_scenarios, latency_scenarios, mariadb_scenarios)
             for scenario in module.SCENARIOS}
SWITCH = "switch"  # a Google Benchmark program, which prints a table of its own
NAMES = [*SCENARIOS, SWITCH]
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
STARTED = time.monotonic()


def progress(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def leave(number: int, _frame: object) -> None:
    """Unwinds, which ends every process that was started. A second signal must not cut that short."""
    for each in ENDING_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


def run(scenario: Scenario, rounds: int) -> Result:
    names = list(scenario.contenders)
    measured = []
    with ExitStack() as stack:
        turns = {name: stack.enter_context(closing(start())) for name, start in scenario.contenders.items()}

        def advance(name: str) -> Figures:
            try:
                return next(turns[name])
            except (BenchError, OSError) as error:
                raise BenchError(f"{name}: {error}") from None

        for name in names:
            advance(name)  # sets it up
        for number in range(rounds):
            first = number % len(names)  # so that nobody always goes first
            figures = {name: advance(name) for name in names[first:] + names[:first]}
            measured.append({name: figures[name] for name in names})
            progress(".", end="")
    return Result(scenario, measured)


def all_met(result: Result) -> bool:
    return all(target.met(result.samples(measure.key))
               for measure in result.scenario.measures for target in measure.targets)


def parse_arguments() -> tuple[list[str], int | None, bool]:
    parser = argparse.ArgumentParser(
        prog="scripts/bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog=textwrap.fill(f"Scenarios: {', '.join(NAMES)}.", width=100, break_on_hyphens=False))
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO",
                        help="a name, or its first words such as threads or mariadb (default: all)")
    parser.add_argument("--rounds", type=int, metavar="N",
                        help="turns for each contender (default: up to 41, fewer where a turn is long)")
    parser.add_argument("--page", action="store_true",
                        help="rewrite the tables of docs/performance.md whose scenarios have all run, and "
                             "its chart. By default it runs just those, for fewer rounds, and ignores "
                             "targets")
    arguments = parser.parse_args()
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    chosen = []
    for word in arguments.scenarios:
        matches = [name for name in NAMES if f"{name}-".startswith(f"{word.lower()}-")]
        if not matches:
            parser.error(f"unknown scenario {word!r}: --help lists them")
        chosen += matches
    default = page.SCENARIOS if arguments.page else NAMES
    return list(dict.fromkeys(chosen)) or default, arguments.rounds, arguments.page


def main() -> int:
    names, rounds, rewrites_page = parse_arguments()
    results: dict[str, Result] = {}
    switch_table, completed = "", True
    if names != [SWITCH]:
        print(report.HEADER, flush=True)
    for index, name in enumerate(names, 1):
        rows = []
        progress(f"[{index}/{len(names)}, at {time.monotonic() - STARTED:.0f} s] {name} ", end="")
        try:
            if name == SWITCH:
                switch_table = output_of(ONE_CPU, [PROGRAMS / "bench_switch", "--benchmark_color=false"])
            else:
                usual = SCENARIOS[name].rounds
                count = rounds or (usual // 2 | 1 if rewrites_page else usual)
                result = results[name] = run(SCENARIOS[name], count)
                rows = [report.row_of(result, measure) for measure in result.scenario.measures]
            progress(" done")
        except BenchError as error:
            progress(f" failed: {error}")
            rows.append(report.failure_row(name))
            completed = False
        for row in rows:
            print(row, flush=True)

    if switch_table:
        print(f"\n```\n{switch_table}```")
    if rewrites_page:
        progress(f"Rewrote these tables: {', '.join(page.rewrite(results)) or 'none'}")
    return 0 if completed and (rewrites_page or all(map(all_met, results.values()))) else 1


if __name__ == "__main__":
    for ending in ENDING_SIGNALS:
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, leave)
    sys.exit(main())
