// Keeps the table of descriptors true although the library does not see every close.
//
// The hooks here follow descriptors on every thread, in a coroutine or not. Past them go libc's own
// closes (pclose, freopen) and raw system calls, after which a record describes a file that has gone.
// So a record is confirmed against the kernel:
//
//   - before every call, unless it is of a socket that the hooks made and that was never duplicated;
//   - before a call fails with EAGAIN or is left to the kernel;
//   - once in a wait that outlasts two sweeps of its loop.
//
// Rejected: confirming before every wait, which adds a system call to the two that a request needs.
#pragma once

#include "shim/syscalls/call.h"

namespace coshim::co {

// False if libc comes before this library in the loader's order.
bool are_hooks_reached();

// Serves a call that never parks, for whoever makes it.
long serve_and_record(const Call& call);
// Takes the result of an accept that libc has made, and returns it.
int record_accepted(int listener, int result, int flags);

// Notes which file a number names now.
void confirm(int fd);

// Confirms a call's descriptors, without or with those that are trusted. False if a record was stale.
bool confirm_all(const Call& call, bool even_trusted);

}  // namespace coshim::co
