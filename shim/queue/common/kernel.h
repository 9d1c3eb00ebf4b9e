// The queue's own system calls. With threads as coroutines they go through libc, and so through the
// runtime, which must know of each descriptor and each wait.
#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <cstdint>
#include <utility>

#include "core/clock.h"
#include "shim/io/signals.h"
#include "shim/status/status.h"
#include "shim/syscalls/call.h"

namespace coshim::queue::kernel {

long make_through_libc(const Call& call);

[[gnu::always_inline]] inline long make(const Call& call) {
  if (status.mode.load(std::memory_order_relaxed) == Mode::kThreads) [[unlikely]]
    return make_through_libc(call);
  const auto [a, b, c, d, e, f] = call.arguments;
  return raw::call_in_line(call.number, a, b, c, d, e, f);
}

// For a call that the program made through one of libc's cancellation points.
long make_cancellable_through_libc(const Call& call);

[[gnu::always_inline]] inline long make_cancellable(const Call& call) {
  const Mode mode = status.mode.load(std::memory_order_relaxed);
  return mode == Mode::kThreads || mode == Mode::kNative ? make_cancellable_through_libc(call) : make(call);
}

template <class... Arguments>
long call(long number, Arguments... arguments) {
  return make(Call::of(number, arguments...));
}

// With no exit signal, so that the program's waits and its SIGCHLD handler know nothing of the child.
inline long fork() { return call(SYS_clone, 0, nullptr, nullptr, nullptr, 0); }
// Returns the events, or 0 if there are none in time.
int poll(int fd, short events, Nanoseconds timeout = 0);
// 0 unless it is open.
uint64_t inode_of(int fd);
size_t unread_bytes(int fd);
bool is_blocking(int fd);
// The time limit of a call that would block on it: SO_RCVTIMEO or SO_SNDTIMEO. kNever if there is none.
Nanoseconds timeout_of(int fd, int option);
// A timer that repeats is no time limit.
Nanoseconds time_to_alarm();
// With a reset where there is such a thing, so that half an answer cannot pass for all of it.
void abort_connection(int fd);

template <class T>
T option(int fd, int level, int name) {
  T value{};
  socklen_t size = sizeof value;
  call(SYS_getsockopt, fd, level, name, &value, &size);
  return value;
}

template <class T>
long set_option(int fd, int name, const T& value) {
  return call(SYS_setsockopt, fd, SOL_SOCKET, name, &value, sizeof value);
}

// Holds the result of a call that opens a descriptor: its number, or -errno.
class Fd {
 public:
  Fd() = default;
  explicit Fd(long result) : number_(static_cast<int>(result)) {}
  Fd(Fd&& other) noexcept : number_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Fd() {
    if (*this) call(SYS_close, number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  int release() { return std::exchange(number_, -EBADF); }

 private:
  int number_ = -EBADF;
};

// Keeps the program's signal handlers out of a scope, and tells what they would have done to a blocked call.
class SignalBlock {
 public:
  SignalBlock();
  SignalBlock(const SignalBlock&) = delete;
  ~SignalBlock();

  SignalSet before() const { return mask_; }
  Interruption pending() const { return pending_with(mask_); }
  // Lets those that are pending act.
  void deliver() const { deliver_with(mask_); }
  static Interruption deliver_with(SignalSet mask);

  // For a forked child in which no handler may ever run.
  static inline constinit bool is_for_good = false;

 private:
  static Interruption pending_with(SignalSet mask);

  uint64_t mask_ = 0;
};

}  // namespace coshim::queue::kernel
