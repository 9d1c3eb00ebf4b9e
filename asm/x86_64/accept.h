// The exported accept and accept4, which show C++ the registers of their caller.
#pragma once

#include <sys/socket.h>

#include <cstdint>

namespace coshim {

// It lies on the stack, and ends where the caller's frame begins.
struct AcceptCaller {
  uintptr_t rbx, rbp, r12, r13, r14, r15, return_address;
};

}  // namespace coshim

// What both of them call. `flags` means nothing unless `has_flags`.
extern "C" [[gnu::visibility("hidden")]] int coshim_accept(int fd, sockaddr* peer, socklen_t* size, int flags,
                                                           bool has_flags,
                                                           const coshim::AcceptCaller* caller);
