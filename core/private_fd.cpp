#include "core/private_fd.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "asm/syscall.h"
#include "core/lock.h"

namespace coshim {
namespace {

constinit Lock registry_lock;
constinit List<PrivateFd> registry;

// The kernel's table is as long as the highest number in it, and every fork copies it.
constexpr rlim64_t kHighEnough = 4096;
constexpr rlim64_t kRoom = 16;

// A number beyond the soft limit takes none of the program's, and stays valid when the limit goes back.
long duplicate_beyond(int fd, const rlimit64& limit) {
  if (limit.rlim_cur > kHighEnough || limit.rlim_cur >= limit.rlim_max) return -EMFILE;
  const rlimit64 raised = {std::min(limit.rlim_cur + kHighEnough, limit.rlim_max), limit.rlim_max};
  rlimit64 before{};
  if (raw::call(SYS_prlimit64, 0, RLIMIT_NOFILE, &raised, &before) != 0) return -EMFILE;
  const long copy = raw::call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, limit.rlim_cur);
  rlimit64 meanwhile = raised;
  raw::call(SYS_prlimit64, 0, RLIMIT_NOFILE, &before, &meanwhile);
  // Another thread or process may have set the limit in between.
  if (meanwhile.rlim_cur != raised.rlim_cur || meanwhile.rlim_max != raised.rlim_max)
    raw::call(SYS_prlimit64, 0, RLIMIT_NOFILE, &meanwhile, nullptr);
  return copy;
}

long duplicate_high(int fd) {
  rlimit64 limit{};
  raw::call(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &limit);
  if (const long copy = duplicate_beyond(fd, limit); copy >= 0) return copy;
  for (rlim64_t room = kRoom;; room *= 4) {
    const rlim64_t top = std::min(limit.rlim_cur, kHighEnough);
    const rlim64_t from = top > room + 3 ? top - room : 3;
    const long copy = raw::call(SYS_fcntl, fd, F_DUPFD_CLOEXEC, from);
    if (copy != -EMFILE || from == 3) return copy;
  }
}

}  // namespace

constinit std::atomic<int> PrivateFd::lowest_ = INT_MAX;

std::atomic<uint32_t>& PrivateFd::count_like(int fd) {
  static constinit std::atomic<uint32_t> counts[2 * kHighEnough];
  return counts[fd % std::size(counts)];
}

int PrivateFd::set_number(int fd) {
  if (fd >= 0) {
    lowest_ = std::min(lowest_.load(), fd);
    ++count_like(fd);
  }
  const int old = number_.exchange(fd);
  if (old >= 0) --count_like(old);
  return old;
}

long PrivateFd::adopt(long opened) {
  if (opened < 0) return opened;
  close();
  const long result = duplicate(opened);
  raw::call(SYS_close, opened);
  return result;
}

long PrivateFd::duplicate(int fd) {
  const Guard guard(registry_lock);
  const long copy = duplicate_high(fd);
  if (copy < 0) return copy;
  set_number(copy);
  registry.push_back(*this);
  return 0;
}

void PrivateFd::close() {
  if (number() < 0) return;
  int fd = -1;
  {
    const Guard guard(registry_lock);
    registry.remove(*this);
    fd = set_number(-1);
  }
  // Outside the lock: the last close of a socket can linger.
  raw::call(SYS_close, fd);
}

int PrivateFd::first_from(unsigned from) {
  const Guard guard(registry_lock);
  unsigned first = UINT_MAX;
  registry.visit([&](PrivateFd& fd) {
    if (const unsigned number = fd.number(); number >= from) first = std::min(first, number);
    return true;
  });
  return static_cast<int>(first);
}

long PrivateFd::step_aside(int fd) {
  if (!is_private(fd)) return 0;
  const Guard guard(registry_lock);
  long result = 0;
  registry.visit([&](PrivateFd& candidate) {
    if (candidate.number() != fd) return true;
    const long copy = duplicate_high(fd);
    if (copy >= 0) candidate.set_number(copy);
    result = copy < 0 ? copy : 1;
    return false;
  });
  return result;
}

Lock& PrivateFd::limit_lock() { return registry_lock; }

void PrivateFd::lock_for_fork() { registry_lock.lock(); }

void PrivateFd::unlock_after_fork(bool in_child) {
  while (PrivateFd* fd = in_child ? registry.pop_front() : nullptr) raw::call(SYS_close, fd->set_number(-1));
  registry_lock.unlock();
}

}  // namespace coshim
