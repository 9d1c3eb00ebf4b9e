// The stacks that glibc maps for threads. It maps, protects, trims and unmaps one for nearly every
// short-lived thread, which costs more than all the rest of that thread's life. Here a stack that glibc
// unmaps is kept for a moment, and once stacks are many they merge into one mapping.
#pragma once

#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

bool start_stacks();

// Each returns true if it has dealt with the call.
bool map_stack(Thread& self, const Call& call, long& result);
bool keep_stack(const Call& call);

// The program is changing the protection or other properties of this memory. A stack in it is not kept.
void note_altered(const char* address, size_t size);

bool is_glibc_stack(const char* base);
// Notes that a new thread runs on the mapping at `base`, from `top` down.
void assign_stack(Thread& child, char* base, char* top);

// Unmaps stacks that have lain unused, and says when to call again. kNever unmaps them all.
Nanoseconds trim_stacks(Nanoseconds time);

}  // namespace coshim::threads
