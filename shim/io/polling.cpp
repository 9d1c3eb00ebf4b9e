// poll, select and epoll_wait. The kernel gives the answers, asked with a zero timeout, and the runtime
// decides when to ask again. A poll for input on TCP sockets can take its answer from the poller.
#include "shim/io/polling.h"

#include <sys/resource.h>
#include <sys/select.h>

#include <algorithm>
#include <climits>

#include "core/memory.h"
#include "shim/io/dispatch.h"
#include "shim/io/interests.h"
#include "shim/io/readiness.h"

namespace coshim::io {
namespace {

// A thread that waits on more is an event loop already, and is cheapest on a kernel thread.
constexpr size_t kMostInterests = 64;

uint32_t edges_for(int poll_events) {
  constexpr int kWriting = POLLOUT | POLLWRNORM | POLLWRBAND;
  return (poll_events & kWriting ? Channel::kWritable : 0) |
         (poll_events & ~kWriting ? Channel::kReadable : 0);
}

// Fills in what the kernel would. Returns how many are ready, or 0 to leave it to the kernel after all.
long report_readable(std::span<pollfd> entries, std::span<const Interest> interests) {
  long ready = 0;
  for (pollfd& place : entries) {
    pollfd entry{};
    if (!copy_in(entry, &place)) return 0;
    short found = 0;
    if (entry.fd >= 0) {
      if (interests.empty() || interests.front().fd != entry.fd) return 0;
      if (interests.front().is_readable) found = entry.events & (POLLIN | POLLRDNORM);
      interests = interests.subspan(1);
    }
    if (!copy_out(&place.revents, found)) return 0;
    ready += found != 0;
  }
  return ready;
}

long wait_poll(Task& self, const Call& call, Deadline deadline) {
  auto* fds = call.get<pollfd*>(0);
  const size_t count = call.get<unsigned>(1);
  const auto ask = [&] { return poll_now(fds, count); };
  if (count > kMostInterests) {
    const long ready = ask();
    if (ready != 0 && ready != -EINTR) return ready;
    if (self.can_block_alone()) return -kCannotWait;
  }
  Interests interests(self, count);
  for (size_t i = 0; i < count; ++i) {
    pollfd entry{};
    if (!copy_in(entry, fds + i)) return -EFAULT;
    if (entry.fd >= 0 && !interests.add(entry.fd, edges_for(entry.events))) return -kCannotWait;
  }
  return interests.wait(deadline, ask, [&] { return report_readable({fds, count}, interests.all()); });
}

size_t words_for(int limit) { return (static_cast<size_t>(limit) + NFDBITS - 1) / NFDBITS; }

// As POLLIN_SET and its like in Linux's fs/select.c, for each of select's sets.
constexpr int kEventsOfSet[] = {POLLIN | POLLRDNORM | POLLRDBAND | POLLHUP | POLLERR | POLLNVAL,
                                POLLOUT | POLLWRNORM | POLLWRBAND | POLLERR | POLLNVAL, POLLPRI | POLLNVAL};

long wait_select(Task& self, const Call& call, Deadline deadline) {
  struct Sets {
    fd_set of[3];
  };
  const int limit = call.get<int>(0);
  const Array<Sets> memory(2);
  if (limit < 0 || limit > FD_SETSIZE || !memory) return -kCannotWait;
  Sets& wanted = memory[0];
  Sets& found = memory[1];
  const size_t words = words_for(limit);
  const size_t bytes = words * sizeof(fd_mask);
  for (int i = 0; i < 3; ++i) {
    const void* set = call.get<void*>(i + 1);
    if (set && !coshim_user_copy(&wanted.of[i], set, bytes)) return -kCannotWait;
  }
  const auto each_wanted = [&](auto visit) {
    for (size_t word = 0; word < words; ++word) {
      const auto bits = [&](int set) { return static_cast<unsigned long>(wanted.of[set].fds_bits[word]); };
      for (unsigned long left = bits(0) | bits(1) | bits(2); left != 0; left &= left - 1) {
        const unsigned long bit = left & -left;
        const int fd = word * NFDBITS + __builtin_ctzl(left);
        const int events = (bits(1) & bit ? POLLOUT : 0) | ((bits(0) | bits(2)) & bit ? POLLIN : 0);
        if (fd < limit && !visit(fd, events)) return false;
      }
    }
    return true;
  };
  size_t count = 0;
  if (!each_wanted([&](int, int) { return ++count <= kMostInterests || !self.can_block_alone(); }))
    return -kCannotWait;
  Interests interests(self, count);
  if (!each_wanted([&](int fd, int events) { return interests.add(fd, edges_for(events)); }))
    return -kCannotWait;
  const long ready = interests.wait(deadline, [&] {
    found = wanted;
    timespec at_once{};
    long result = raw::call(SYS_pselect6, limit, &found.of[0], &found.of[1], &found.of[2], &at_once, nullptr);
    if (result != -EBADF || !interests.has_waited()) return result;
    // Linux refuses a closed descriptor only as the call begins. Later it counts as ready.
    result = 0;
    found = {};
    for (const Interest& each : interests.all()) {
      for (int i = 0; i < 3; ++i) {
        if (!FD_ISSET(each.fd, &wanted.of[i]) || !(events_of(each.fd, kEventsOfSet[i]) & kEventsOfSet[i]))
          continue;
        FD_SET(each.fd, &found.of[i]);
        ++result;
      }
    }
    return result;
  });
  for (int i = 0; i < 3 && ready >= 0; ++i) {
    void* set = call.get<void*>(i + 1);
    if (set && !coshim_user_copy(set, &found.of[i], bytes)) return -EFAULT;
  }
  return ready;
}

long wait_epoll(Task& self, const Call& call, Deadline deadline) {
  const auto ask = [&](int fd) {
    return raw::call(SYS_epoll_pwait, fd, call.arguments[1], call.arguments[2], 0);
  };
  if (const long ready = ask(call.get<int>(0))) return ready;
  Interests interests(self, 1);
  if (!interests.add(call.get<int>(0), EPOLLIN | Channel::kOneAtATime)) return -kCannotWait;
  const DescriptorRef epoll = DescriptorTable::find(call.get<int>(0));
  if (!epoll || epoll->kind == Kind::kOther) return -kCannotWait;
  const long ready = interests.wait(deadline, [&] { return epoll->use(ask); });
  if (ready != 0) interests.pass_on();
  return ready;
}

using Wait = long (*)(Task&, const Call&, Deadline);

// Here and below, the kernel may get the call after part of the time has passed.
long with_milliseconds(Task& self, const Call& call, Wait wait, int index) {
  const int timeout = call.get<int>(index);
  if (timeout == 0) return self.kernel_call(call);
  const Deadline deadline = Deadline::after(timeout < 0 ? kNever : timeout * kMillisecond);
  const long result = wait(self, call, deadline);
  if (result != -kCannotWait) return result;
  const long left = timeout < 0 ? timeout : (deadline.remaining() + kMillisecond - 1) / kMillisecond;
  return self.kernel_call(call.with(index, left), Blocks::kProbably);
}

timespec as_timespec(const timespec& time) { return time; }
timespec as_timespec(const timeval& time) {
  const bool fits = time.tv_usec >= 0 && time.tv_sec < LONG_MAX / 2;
  return {time.tv_sec + (fits ? time.tv_usec / 1000000 : 0), fits ? time.tv_usec % 1000000 * 1000 : -1};
}
void assign(timespec& to, const timespec& from) { to = from; }
void assign(timeval& to, const timespec& from) { to = {from.tv_sec, from.tv_nsec / 1000}; }

// The kernel writes the time that is left back to the caller, except for epoll.
template <class Time>
long with_timeout(Task& self, const Call& call, Wait wait, int index) {
  auto* timeout = call.get<Time*>(index);
  Time time{};
  if (timeout &&
      (!copy_in(time, timeout) || !is_valid(as_timespec(time)) || to_nanoseconds(as_timespec(time)) == 0)) {
    return self.kernel_call(call);
  }
  const Deadline deadline = timeout ? Deadline::after(to_nanoseconds(as_timespec(time))) : Deadline{};
  long result = wait(self, call, deadline);
  if (result == -kCannotWait) {
    if (deadline.is_set()) assign(time, to_timespec(deadline.remaining() + kMicrosecond));
    result = self.kernel_call(deadline.is_set() ? call.with(index, &time) : call, Blocks::kProbably);
  }
  if (wait != wait_epoll && deadline.is_set()) {
    assign(time, to_timespec(deadline.remaining()));
    report(timeout, time);
  }
  return result;
}

// select leaves alone a bit that is beyond the table.
bool table_reaches(int fd) {
  const Array<fd_mask> set(words_for(fd + 1));
  if (!set) return true;
  fd_mask& word = set[fd / NFDBITS];
  word = 1UL << fd % NFDBITS;
  timespec at_once{};
  return raw::call(SYS_pselect6, fd + 1, nullptr, nullptr, set.begin(), &at_once, nullptr) != 0 || word == 0;
}

// Whether the program may have a descriptor from `first` up to twice that.
bool has_descriptor_from(int first) {
  constexpr int kBatch = 256;
  const Array<pollfd> batch(kBatch);
  const auto is_programs = [](const pollfd& each) {
    return each.revents != POLLNVAL && !PrivateFd::is_private(each.fd);
  };
  for (int fd = first; fd - first < first;) {
    for (pollfd& each : batch) each = {fd++, 0, 0};
    long result = -EINTR;
    while (result == -EINTR) result = poll_now(batch.begin(), kBatch);
    if (result < 0 || std::ranges::any_of(batch, is_programs)) return true;
  }
  return false;
}

rlim64_t descriptor_limit() {
  const Guard guard(PrivateFd::limit_lock());
  rlimit64 limit{};
  raw::call(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &limit);
  return limit.rlim_cur;
}

// A select that finds nothing clears its sets, and one that is interrupted must not.
long look_keeping_sets(const Call& call) {
  const size_t words = words_for(std::max(call.get<int>(0), 0));
  const Array<fd_mask> kept(3 * words + 1);
  const auto copy_sets = [&](bool back) {
    for (int i = 0; i < 3; ++i) {
      void* set = call.get<void*>(i + 1);
      void* copy = &kept[i * words];
      if (set && !coshim_user_copy(back ? set : copy, back ? copy : set, words * sizeof(fd_mask)))
        return false;
    }
    return true;
  };
  const bool is_kept = kept && copy_sets(false);
  const long ready = call.make();
  if (ready == 0 && is_kept) copy_sets(true);
  return ready;
}

}  // namespace

int select_limit(int given) {
  if (given <= FD_SETSIZE) return given;
  if (!table_reaches(FD_SETSIZE)) return FD_SETSIZE;
  if (static_cast<rlim64_t>(given) < descriptor_limit()) return given;
  int64_t own = FD_SETSIZE;
  for (int64_t size = own; size < given && table_reaches(size); size *= 2) {
    if (has_descriptor_from(size)) own = 2 * size;
  }
  return std::min<int64_t>(given, own);
}

long look_before_signal(const Call& call) {
  const bool is_epoll = call.number == SYS_epoll_pwait || call.number == SYS_epoll_pwait2;
  if (!is_epoll && call.number != SYS_ppoll && call.number != SYS_pselect6) return -kRestartUnlessHandled;
  const int index = is_epoll ? 3 : call.number == SYS_ppoll ? 2 : 4;
  timespec timeout = {1, 0};
  if (call.number == SYS_epoll_pwait) {
    timeout.tv_sec = call.get<int>(index) != 0;
  } else if (call.get<void*>(index) && !copy_in(timeout, call.get<void*>(index))) {
    return -EFAULT;
  }
  if (!is_valid(timeout)) return -EINVAL;
  timespec at_once{};
  const Call look = call.with(index, call.number == SYS_epoll_pwait ? nullptr : &at_once);
  const long ready = call.number == SYS_pselect6 ? look_keeping_sets(look) : look.make();
  // epoll looks for signals only if it would wait.
  return ready != 0 || (is_epoll && to_nanoseconds(timeout) == 0) ? ready : -kRestartUnlessHandled;
}

// A mode that keeps signal masks itself takes them out of these calls first.

long sys_poll(Task& self, const Call& call) { return with_milliseconds(self, call, wait_poll, 2); }

long sys_ppoll(Task& self, const Call& call) {
  if (call.get<void*>(3)) return self.kernel_call(call);
  return with_timeout<timespec>(self, call, wait_poll, 2);
}

long sys_select(Task& self, const Call& call) { return with_timeout<timeval>(self, call, wait_select, 4); }

long sys_pselect6(Task& self, const Call& call) {
  void* mask = nullptr;
  if (call.get<void*>(5) && (!copy_in(mask, call.get<void*>(5)) || mask)) return self.kernel_call(call);
  return with_timeout<timespec>(self, call, wait_select, 4);
}

long sys_epoll_ctl(Task& self, const Call& call) {
  const long result = self.kernel_call(call);
  const bool may_be_our_doing = (result == -EINVAL || result == -ELOOP) && call.get<int>(1) == EPOLL_CTL_ADD;
  if (!may_be_our_doing || !self.can_block_alone()) return result;
  return DescriptorTable::retry_without_nesting(call, self.environment().poller());
}

long sys_epoll_wait(Task& self, const Call& call) {
  const bool takes_mask = call.number == SYS_epoll_pwait || call.number == SYS_epoll_pwait2;
  if (takes_mask && call.get<void*>(4)) return self.kernel_call(call);
  if (call.number == SYS_epoll_pwait2) return with_timeout<timespec>(self, call, wait_epoll, 3);
  return with_milliseconds(self, call, wait_epoll, 3);
}

}  // namespace coshim::io
