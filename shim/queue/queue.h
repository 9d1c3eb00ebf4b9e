// Queueing, for any iterative server whose connections do not overlap: accept returns a client only once its
// request is in, and a slow reader's reply drains behind the program's back. Handlers run one at a time.
//
// The state belongs to the first thread that calls accept, so it has no lock.
#pragma once

#include <optional>

#include "shim/queue/intake.h"

namespace coshim::queue {

// Returns a descriptor or -errno, or nothing if the call is libc's to make.
std::optional<long> accept(const Call& call, NextAccept next);

// What should serve the calling thread's hooked calls until its next accept, if anything.
CallHandler* handler();
// For a call from inside libc. Returns nothing if the kernel is to make it.
std::optional<long> serve(const Call& call);

// Whether hooks have to report the calls below, as they must while libc is not patched.
bool needs_notice();
enum class Use { kWrite, kLinger, kStream, kReplace, kCloseMany, kSpawn, kAwaitChild, kExit };
void notice(Use use, int fd = -1);
// Cleared if another preload stands between a hook and libc, so that calls go unseen.
inline constinit bool are_hooks_complete = true;

void before_thread();

}  // namespace coshim::queue
