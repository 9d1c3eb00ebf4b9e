#!/usr/bin/env python3
"""Lists the product's lines on which blocks begin, none of which ran. Usage: report.py BUILD"""
import collections
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# ccache may have made the paths relative.
PLACE = re.compile(rf"^(?:{re.escape(str(ROOT))}|\S*\.\.)/((?:core|shim|launcher)/\S+):(\d+)", re.M)


def output_of(*command, text=None):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def blocks(program, marks):
    """The file and line of each block, and whether it ran."""
    calls = re.findall(r"(?m)^ *(\w+):\s+call +\w+ <__sanitizer_cov_trace_pc>\n *(\w+):",
                       output_of("objdump", "-d", "--no-show-raw-insn", program))
    places = output_of("addr2line", "-aie", program, text="\n".join(call for call, _ in calls))
    for (_, after), inlined in zip(calls, re.split(r"(?m)^0x\w+$", places)[1:]):
        if place := PLACE.match(inlined.lstrip()):
            yield place[1], int(place[2]), marks[int(after, 16)] != 0


def main(build):
    files = collections.defaultdict(lambda: collections.defaultdict(bool))
    for marks in (build / "marks").iterdir():
        if program := next((each for each in build.rglob(marks.name) if each.parent != marks.parent), None):
            for name, line, ran in blocks(program, marks.read_bytes()):
                files[name][line] |= ran
    for name, lines in sorted(files.items()):
        if missed := sorted(line for line, ran in lines.items() if not ran):
            print(f"{name}: {len(missed)} of {len(lines)} never ran:", *missed)
    every = [ran for lines in files.values() for ran in lines.values()]
    print(f"{sum(every)} of {len(every)} lines ran")
    return 0 if any(every) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
