#!/usr/bin/env python3
"""Writes the accept loops for analysis.cpp: those of fragments.txt that do nothing before they accept."""
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).parent.parent / "analysis"))
import fragments  # noqa: E402

names = [name for name, code in fragments.fragments() if "@" not in code]
Path(sys.argv[1]).write_text(
    "#define main unused_main\n" + fragments.program() +
    f"void (*const loops[])(int) = {{{', '.join(names)}}};\nconst size_t loop_count = {len(names)};\n")
