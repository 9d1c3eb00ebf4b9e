// A seccomp filter that the program installs through libc. Even a trial of one could be fatal, but it can be
// read.
#pragma once

#include <linux/filter.h>

#include <span>

namespace coshim::hooks {

// Whether code that the kernel has accepted allows this call, whatever its arguments. False where it cannot
// tell.
bool always_allows(std::span<const sock_filter> code, long number);

}  // namespace coshim::hooks
