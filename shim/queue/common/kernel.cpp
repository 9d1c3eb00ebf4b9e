#include "shim/queue/common/kernel.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>

namespace coshim::queue::kernel {
namespace {

Nanoseconds to_limit(const timeval& time) {
  const Nanoseconds span = to_nanoseconds(time.tv_sec, time.tv_usec * kMicrosecond);
  return span != 0 ? span : kNever;
}

void set_mask(uint64_t mask, uint64_t* before = nullptr) {
  call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, before, sizeof mask);
}

}  // namespace

long make_through_libc(const Call& call) {
  const auto [a, b, c, d, e, f] = call.arguments;
  const int saved_errno = errno;
  const long result = syscall(call.number, a, b, c, d, e, f);
  return result == -1 ? -std::exchange(errno, saved_errno) : result;
}

long make_cancellable_through_libc(const Call& call) {
  int type = 0;
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &type);
  const long result = make_through_libc(call);
  pthread_setcanceltype(type, nullptr);
  return result;
}

int poll(int fd, short events, Nanoseconds timeout) {
  pollfd entry = {fd, events, 0};
  timespec span = to_timespec(timeout);
  return call(SYS_ppoll, &entry, 1, &span, nullptr, 0) > 0 ? entry.revents : 0;
}

uint64_t inode_of(int fd) {
  struct stat file {};
  return call(SYS_fstat, fd, &file) == 0 ? file.st_ino : 0;
}

size_t unread_bytes(int fd) {
  int count = 0;
  call(SYS_ioctl, fd, FIONREAD, &count);
  return count;
}

bool is_blocking(int fd) { return !(call(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK); }

Nanoseconds timeout_of(int fd, int name) { return to_limit(option<timeval>(fd, SOL_SOCKET, name)); }

Nanoseconds time_to_alarm() {
  itimerval timer{};
  call(SYS_getitimer, ITIMER_REAL, &timer);
  return to_limit(timer.it_interval) == kNever ? to_limit(timer.it_value) : kNever;
}

void abort_connection(int fd) {
  const sockaddr nobody = {AF_UNSPEC, {}};  // connect(2): this dissolves a TCP connection.
  if (call(SYS_connect, fd, &nobody, sizeof nobody) != 0) call(SYS_shutdown, fd, SHUT_RDWR);
}

SignalBlock::SignalBlock() { set_mask(kAllSignals, &mask_); }

SignalBlock::~SignalBlock() {
  if (!is_for_good) set_mask(mask_);
}

Interruption SignalBlock::pending_with(SignalSet mask) {
  uint64_t signals = 0;
  call(SYS_rt_sigpending, &signals, sizeof signals);
  Interruption effect = Interruption::kNone;
  for_each_signal(signals & ~mask, [&](int signal) {
    Action action;
    call(SYS_rt_sigaction, signal, nullptr, &action, sizeof action.mask);
    effect = std::max(effect, interruption_by(action));
  });
  return effect;
}

Interruption SignalBlock::deliver_with(SignalSet mask) {
  const Interruption effect = pending_with(mask);
  set_mask(mask);
  set_mask(kAllSignals);
  return effect;
}

}  // namespace coshim::queue::kernel
