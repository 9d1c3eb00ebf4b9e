// setuid and its family. The kernel changes one thread, so glibc makes the call once in each, and
// aborts if the results differ. Here the first of those calls changes every shared kernel thread, and
// the others are given its result: making it again could fail, or do more.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

void start_credentials();
long sys_set_credentials(Thread& self, const Call& call);

}  // namespace coshim::threads
