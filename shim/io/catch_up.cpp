#include "shim/io/catch_up.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <climits>

#include "shim/io/readiness.h"

namespace coshim::io {
namespace {

template <class Function>
void for_each_socket(Function visit) {
  for (unsigned fd = 0; fd < DescriptorTable::end(); ++fd) {
    if (const DescriptorRef socket = DescriptorTable::find(static_cast<int>(fd))) visit(*socket);
  }
}

bool is_one_of(long value, std::initializer_list<long> values) {
  return std::ranges::count(values, value) != 0;
}

bool only_reads(int open_flags) { return !(open_flags & (O_ACCMODE | O_CREAT | O_TRUNC)); }

bool sets_unusual_flag(const Call& call) {
  return call.get<int>(1) == F_SETFL && (call.get<int>(2) & ~(O_ACCMODE | O_NONBLOCK));
}

// Some programs ask before each write. Held bytes must not be why there is none, as under TCP_NOTSENT_LOWAT.
bool asks_for_room(const Burst& burst, const Call& call) {
  pollfd entry{};
  return call.get<unsigned>(1) == 1 && copy_in(entry, call.get<void*>(0)) && burst.is_on(entry.fd) &&
         !(entry.events & (POLLIN | POLLRDNORM)) &&
         (!burst.is_holding() || events_of(entry.fd, POLLOUT) == POLLOUT);
}

// Whether it neither shows what has been put off nor tells an outsider that it should have been done.
bool can_overtake(const Burst& burst, const Call& call) {
  switch (call.number) {
    case nr::open:
      return only_reads(call.get<int>(1));
    case SYS_openat:
      return only_reads(call.get<int>(2));
    case SYS_fcntl:
      return is_one_of(call.get<int>(1), {F_GETFD, F_SETFD, F_GETFL, F_SETFL}) && !sets_unusual_flag(call);
    case SYS_ioctl:
      return is_one_of(call.get<unsigned>(1), {TCGETS, FIONBIO, FIOCLEX});
    case nr::poll:
    case SYS_ppoll:
      return asks_for_room(burst, call);
    case SYS_copy_file_range:  // It fails on a socket, and some programs try it before sendfile.
      return burst.is_on(call.get<int>(2));
    default:
      return false;
  }
}

// Whether it may take input from its sockets, or change their flags or what a peek, a push or a close does.
bool rules_out_deferring(const Call& call) {
  const int level = call.get<int>(1);
  const int name = call.get<int>(2);
  switch (call.number) {
    case SYS_setsockopt:
      return level == SOL_SOCKET ? is_one_of(name, {SO_LINGER, SO_PEEK_OFF, SO_RCVLOWAT})
                                 : level == IPPROTO_TCP &&
                                       is_one_of(name, {TCP_CORK, TCP_NOTSENT_LOWAT, TCP_ULP, TCP_REPAIR});
    case SYS_getsockopt:
      return level == IPPROTO_TCP && is_one_of(name, {TCP_CORK, TCP_ZEROCOPY_RECEIVE});
    case SYS_fcntl:
      return sets_unusual_flag(call);
    case SYS_ioctl:
      return call.get<unsigned>(1) == FIOASYNC;
    case SYS_connect:
      return false;
    default:
      return syscalls::row_of(call.number).blocking >= syscalls::kLong;
  }
}

bool locks_file(const Call& call) {
  return call.number == SYS_flock ||
         (call.number == SYS_fcntl &&
          is_one_of(call.get<int>(1), {F_SETLK, F_SETLKW, F_OFD_SETLK, F_OFD_SETLKW, F_SETLEASE}));
}

bool hides_descriptors_or_forbids_calls(const Call& call) {
  return call.number == SYS_seccomp || (call.number == SYS_prctl && call.get<int>(0) == PR_SET_SECCOMP) ||
         (call.number == SYS_unshare && (call.get<long>(0) & CLONE_FILES)) ||
         (call.number == SYS_close_range && (call.get<int>(2) & CLOSE_RANGE_UNSHARE));
}

void share_those_in(const void* header) {
  msghdr message{};
  if (!copy_in(message, header)) return;
  const auto* control = static_cast<const char*>(message.msg_control);
  cmsghdr part{};
  for (size_t at = 0; at + sizeof part <= message.msg_controllen && copy_in(part, control + at) &&
                      part.cmsg_len >= sizeof part && part.cmsg_len <= message.msg_controllen - at;
       at += CMSG_ALIGN(part.cmsg_len)) {
    if (part.cmsg_level != SOL_SOCKET || part.cmsg_type != SCM_RIGHTS) continue;
    int fd = -1;
    for (size_t i = CMSG_LEN(0); i + sizeof fd <= part.cmsg_len && copy_in(fd, control + at + i);
         i += sizeof fd)
      share(fd);
  }
}

}  // namespace

void before_other_call(Task& self, const Call& call) {
  Burst& burst = self.deferrer()->burst;
  if (can_overtake(burst, call)) return;
  burst.end();
  const syscalls::Row row = syscalls::row_of(call.number);
  for (int i = 0; row.arguments[i] != 0; ++i) {
    if (row.arguments[i] != 'f') continue;
    if (rules_out_deferring(call)) {
      rule_out_deferring(call.get<int>(i));
    } else if (const DescriptorRef socket = DescriptorTable::find(call.get<int>(i))) {
      catch_up(*socket);
    }
  }
  if (hides_descriptors_or_forbids_calls(call)) stop_deferring();
  if (locks_file(call)) Deferred::has_locked_file = true;
  if (call.number == SYS_shmat) stop_holding();
  // These can read a socket unseen.
  if (Deferred::may_peek && is_one_of(call.number, {SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_submit})) {
    Deferred::may_peek = false;
    for_each_socket(consume_served);
  }
  if (call.number == SYS_execve || call.number == SYS_execveat) stop_deferring();
  if (call.number == SYS_exit_group) push_all_held();
}

void catch_up(Descriptor& socket) {
  push_held(socket);
  consume_served(socket);
}

void rule_out_deferring(int fd) {
  const DescriptorRef socket = DescriptorTable::find(fd);
  if (!socket || socket->kind != Kind::kTcp) return;
  if (!socket->deferred.is_ruled_out) socket->deferred.is_ruled_out = true;
  catch_up(*socket);
}

void push_all_held() { for_each_socket(push_held); }

void stop_holding() {
  if (Deferred::may_hold.exchange(false)) for_each_socket(push_held);
}

void stop_deferring() {
  stop_holding();
  if (Deferred::may_peek.exchange(false)) for_each_socket(consume_served);
}

void share(int fd) {
  if (const DescriptorRef descriptor = DescriptorTable::find(fd)) {
    descriptor->share();
    catch_up(*descriptor);
  }
}

void share_all() {
  Descriptor::share_all();
  for_each_socket(catch_up);
}

void share_those_sent(const Task& self, const Call& call) {
  if (!self.deferrer()) return Descriptor::share_all();  // Other modes cannot survive a bad pointer.
  if (call.number == SYS_sendmsg) return share_those_in(call.get<void*>(1));
  for (unsigned i = 0; i < std::min<unsigned>(call.get<unsigned>(2), IOV_MAX); ++i)
    share_those_in(call.get<mmsghdr*>(1) + i);
}

}  // namespace coshim::io
