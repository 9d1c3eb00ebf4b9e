#!/usr/bin/env python3
"""Builds servers in many ways and compares each verdict with what the server's name demands.

    echo_*, serve_*            should overlap
    count_*, relay_*, keep_*   carry state, and must be served one at a time
    pass_*                     hand the connection on

By default, every server in tests/servers/iterative in every build. BUILD is coshim's build directory.
Fails if state is overlapped or the analysis dies, or if fewer overlap than --reach asks.
"""
import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROBE = Path(os.environ.get("BUILD", ROOT / "build")).resolve() / "tests/analysis/libanalysis_probe.so"
SERVERS = ROOT / "tests/servers/iterative"
EXPECTED = {"echo": "overlap", "serve": "overlap", "count": "serial", "relay": "serial", "keep": "serial",
            "pass": "hands-on"}
STYLES = [
    "",
    "-fno-pie -no-pie -s",
    "-D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection -fcf-protection -fno-plt -s",
]
BUILDS = [f"{compiler} -O{level} {style}".strip()
          for style, compiler, level in itertools.product(STYLES, ("gcc", "clang"), range(4))]


def examine(source, build, keep=None):
    """The probe's report on one build of a server."""
    compiler, *flags = build.split()
    if source.suffix == ".cpp":
        compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    with tempfile.TemporaryDirectory() as scratch:
        server = Path(keep or scratch).resolve() / "".join([source.name, *build.split()])
        if not server.exists() or server.stat().st_mtime < source.stat().st_mtime:
            command = [compiler, *flags, "-w", "-pthread", f"-I{SERVERS}", source, "-o", server]
            subprocess.run(command, check=True, timeout=300)
        with tempfile.TemporaryFile("w+", errors="replace") as output:  # A child may hold a pipe open.
            status = subprocess.run([server, "0"], cwd=scratch, env={**os.environ, "LD_PRELOAD": str(PROBE)},
                                    stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                    timeout=60).returncode
            output.seek(0)
            report = dict(line.rstrip("\n").partition(" ")[::2] for line in output)
    if status != 0:
        report.update(verdict=f"died with status {status}", reason="", milliseconds="0")
    return report


def survey(cases, reach=0, verbose=False, keep=None):
    """Examines (source, build) pairs, prints the surprises and a summary, and says whether all is well."""
    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(lambda case: examine(*case, keep), cases))
    faults = stateless = overlapped = 0
    for (source, build), report in zip(cases, reports):
        expected, verdict = EXPECTED[source.stem.split("_")[0]], report["verdict"]
        is_miss = expected == "overlap" and verdict == "serial"
        is_fault = verdict != expected and not is_miss
        faults += is_fault
        stateless += expected == "overlap"
        overlapped += expected == verdict == "overlap"
        if verbose or verdict != expected:
            label = "WRONG" if is_fault else "miss" if is_miss else "ok"
            print(label, source.name, f"[{build}] {report['milliseconds']} ms {verdict}:", report["reason"])
    times = [float(report["milliseconds"]) for report in reports]
    print(f"{overlapped} of {stateless} stateless builds overlap; "
          f"{faults} of {len(cases)} verdicts are wrong; "
          f"median {statistics.median(times):.1f} ms, longest {max(times):.1f} ms")
    return faults == 0 and 100 * overlapped >= reach * stateless


def sample_of(builds, number, count):
    """Spreads the builds of successive programs over compilers, levels and styles."""
    return [builds[(5 * number + 7 * turn) % len(builds)] for turn in range(count)]


def parser_for(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reach", type=int, default=0, help="percentage of stateless builds to overlap")
    parser.add_argument("--keep", help="a folder in which to keep and reuse what is built")
    parser.add_argument("--verbose", action="store_true", help="print every verdict")
    return parser


def main():
    parser = parser_for(__doc__)
    parser.add_argument("sources", nargs="*", type=Path, default=sorted(SERVERS.glob("*_*.c*")))
    parser.add_argument("--build", action="append", help="such as 'clang -O2 -s'; may be repeated")
    parser.add_argument("--sample", type=int, help="only this many builds of each server")
    options = parser.parse_args()
    builds = options.build or BUILDS
    cases = [(source, build) for number, source in enumerate(options.sources)
             for build in (sample_of(builds, number, options.sample) if options.sample else builds)]
    return 0 if survey(cases, options.reach, options.verbose, options.keep) else 1


if __name__ == "__main__":
    sys.exit(main())
