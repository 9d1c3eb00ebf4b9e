#!/usr/bin/env python3
"""Builds servers in many ways and compares each verdict with what the server's name demands.

    echo_*, serve_*            overlap, unless refusals.txt lists the build
    count_*, relay_*, keep_*   carry state, and are refused
    pass_*                     hand the connection on, and do not overlap either

By default, every server in tests/servers/iterative in every build. BUILD is coshim's build directory.
"""
import argparse
import fnmatch
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("BUILD", ROOT / "build")).resolve()
SERVERS = ROOT / "tests/servers/iterative"
STYLES = {
    "pie": "",
    "fixed": "-fno-pie -no-pie -s",
    "hardened": "-D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection -fcf-protection "
                "-fno-plt -s",
}
BUILDS = ["-".join(parts) for parts in itertools.product(("gcc", "clang"), ("O0", "O1", "O2", "O3"), STYLES)]


def in_parallel(function, items):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(function, items))


def write(source, text):
    """Leaves an unchanged file alone, so that its builds can be reused."""
    if not source.exists() or source.read_text() != text:
        source.write_text(text)
    return source


def compiled(source, build, folder):
    compiler, level, style = build.split("-")
    if source.suffix == ".cpp":
        compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    program = folder / f"{source.stem}-{build}"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        subprocess.run([compiler, f"-{level}", *STYLES[style].split(), "-w", "-pthread", f"-I{SERVERS}",
                        source, "-o", program], check=True, timeout=300)
    return program


def examine(*command):
    """The probe's report on a server."""
    environment = {**os.environ, "LD_PRELOAD": str(BUILD / "tests/analysis/libanalysis_probe.so")}
    # A file, since a child may hold a pipe open.
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+", errors="replace") as output:
        status = subprocess.run([*command, "0"], cwd=scratch, env=environment, stdin=subprocess.DEVNULL,
                                stdout=output, stderr=output, timeout=60).returncode
        output.seek(0)
        report = dict(line.rstrip("\n").partition(" ")[::2] for line in output)
    if status != 0 or "verdict" not in report:
        report.update(verdict=f"died with status {status}", reason="", milliseconds="0")
    return report


def is_listed(name, build):
    lines = [line.partition("#")[0].split() for line in Path(__file__).with_name("refusals.txt").open()]
    patterns = [pattern for line in lines if line[:1] == [name] for pattern in line[1:]]
    return any(fnmatch.fnmatch(build, pattern) for pattern in patterns)


def judge(cases, verbose):
    """Takes (name, build, report) triples, prints the faults and a summary, and gives the exit status."""
    faults = stateless = overlapped = 0
    for name, build, report in cases:
        is_stateless = name.startswith(("echo_", "serve_"))
        allowed = ["overlap"] if is_stateless else ["serial"]
        allowed += ["serial"] * is_listed(name, build) + ["hands-on"] * name.startswith("pass_")
        is_fault = report["verdict"] not in allowed
        faults += is_fault
        stateless += is_stateless
        overlapped += is_stateless and report["verdict"] == "overlap"
        if verbose or is_fault:
            print("WRONG" if is_fault else "ok", name, build, f"{report['verdict']}:", report["reason"])
    times = [float(report["milliseconds"]) for _, _, report in cases]
    print(f"{overlapped} of {stateless} stateless builds overlap; "
          f"{faults} of {len(cases)} verdicts are wrong; "
          f"median {statistics.median(times):.1f} ms, longest {max(times):.1f} ms")
    return int(faults != 0)


def parser_for(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--build", action="append", choices=BUILDS, metavar="BUILD",
                        help="such as clang-O2-pie; may be repeated")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep and reuse what is built")
    parser.add_argument("--verbose", action="store_true", help="print every result")
    return parser


def run(main, parser):
    """Calls main(options, folder), and exits with its status."""
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(options, (options.keep or Path(scratch)).resolve()))


def main(options, folder):
    def case(pair):
        return pair[0].stem, pair[1], examine(compiled(*pair, folder))
    pairs = itertools.product(options.sources, options.build or BUILDS)
    return judge(in_parallel(case, pairs), options.verbose)


if __name__ == "__main__":
    arguments = parser_for(__doc__)
    arguments.add_argument("sources", nargs="*", type=Path, default=sorted(SERVERS.glob("*_*.c*")))
    run(main, arguments)
