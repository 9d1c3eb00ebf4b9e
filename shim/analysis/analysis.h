// analysis.h: decides whether the connections of an accept loop may overlap.
//
// It reads the machine code from accept's return round to that call again, with the live process as its
// memory image. It changes nothing in the process, never faults on a bad pointer, keeps errno, runs on a
// stack of its own and gives back all the memory that it took. The process must have one thread,
// and the listener must block.
//
// What a kOverlap verdict assumes of the runtime:
// - Handlers share one kernel thread. One is suspended only where it would block on its client or sleeps,
//   and never in file I/O or in a write to standard output or error.
// - Each connection starts from the registers, stack and scratch as they were at the first accept, and
//   ends when it calls accept again. errno and the C++ exception state are its own.
// - Handlers that have begun finish before the program exits, crashes or closes its listener.
//
// docs/overlap-analysis.md says what is checked, and what is assumed of the program.
#pragma once

#include "shim/analysis/image/site.h"

namespace coshim::analysis {

// A Verdict is over 1 KiB, so the caller chooses where it lives. Calls the program's malloc only through
// the loader (dlopen of the decoder, and dlsym). Call it on the stack that accept was called on.
void analyse(const AcceptSite& site, Mode mode, Verdict& verdict);

}  // namespace coshim::analysis
