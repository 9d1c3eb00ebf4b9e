// snapshots.h: the registers and stack of a coroutine, from each place where the runtime leaves them.
#pragma once

#include "launcher/inspect/kernel_thread.h"
#include "launcher/inspect/runtime.h"
#include "launcher/inspect/unwinder.h"

namespace coshim::inspect {

// Of a coroutine that is off the CPU, or a thread that is inside the runtime.
Snapshot snapshot_of(const Runtime& runtime, const Task& task);
// With no registers but the two that /proc shows.
Snapshot snapshot_of(const Runtime& runtime, const BlockedCall& call);
Snapshot snapshot_of(const Runtime& runtime, const user_regs_struct& registers);

// The runtime's copies of libc's instructions have no unwind rules, so this goes back to the originals.
void leave_stub(const Runtime& runtime, Snapshot& snapshot);

}  // namespace coshim::inspect
