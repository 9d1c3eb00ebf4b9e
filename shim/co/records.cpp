#include "shim/co/records.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/select.h>

#include <algorithm>
#include <climits>
#include <cstdarg>
#include <cstdio>

#include "core/message.h"
#include "shim/co/home.h"
#include "shim/hooks/next.h"
#include "shim/io/accept.h"
#include "shim/io/descriptor.h"
#include "shim/io/dispatch.h"

namespace coshim::co {
namespace {

using hooks::Next;
using io::DescriptorTable;

long process_id = 0;
bool comes_before_libc = false;
Environment* nowhere = nullptr;  // for threads that have none
constinit thread_local bool is_recording [[gnu::tls_model("initial-exec")]] = false;
constinit Next next_close, next_sendmsg;

Environment& any_environment() { return Homes::peek() ? Homes::peek()->environment : *nowhere; }

// Not from a signal handler that has interrupted the library, which may hold a lock, nor from a child of
// vfork, which shares the table's memory but not the descriptors.
bool can_record() {
  return !is_recording && !(running() && running()->is_in_library) && raw::call(SYS_getpid) == process_id;
}

class BlockingTask final : public Task {
 public:
  BlockingTask() : Task(any_environment()) { is_recording = true; }
  ~BlockingTask() { is_recording = false; }

  long serve(const Call& call) override { return io::dispatch_blocking(*this, call); }
  long kernel_call(const Call& call, Blocks) override { return call.make(); }
  bool is_signalled(WaitReason) override { return false; }
};

template <class... Arguments>
int record(long number, Arguments... arguments) {
  const long result = serve_and_record(Call::of(number, arguments...));
  return result < 0 ? fail(-result) : static_cast<int>(result);
}

int confirmed(int fd) {
  if (fd >= 0 && can_record()) confirm(fd);
  return fd;
}

int close_for_anyone(int fd) {
  const bool is_of_interest = can_record() && (DescriptorTable::find(fd) || PrivateFd::is_private(fd));
  return is_of_interest ? record(SYS_close, fd) : next_close.get<decltype(close)>("close")(fd);
}

ssize_t sendmsg_for_anyone(int fd, const msghdr* message, int flags) {
  const ssize_t result = next_sendmsg.get<decltype(sendmsg)>("sendmsg")(fd, message, flags);
  if (result >= 0 && message->msg_controllen != 0 && can_record()) {
    const io::DescriptorRef socket = DescriptorTable::find(fd);
    if (!socket || socket->kind != io::Kind::kTcp) io::Descriptor::share_all();  // It may carry SCM_RIGHTS.
  }
  return result;
}

int control(Next& next, const char* name, int fd, int command, void* argument) {
  if (command == F_SETFL) return record(SYS_fcntl, fd, command, argument);
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC)
    return confirmed(record(SYS_fcntl, fd, command, argument));
  return next.get<decltype(fcntl)>(name)(fd, command, argument);
}

void before_fork() {
  is_recording = true;
  io::Descriptor::share_all();
  PrivateFd::lock_for_fork();
  lock_allocator();
}

void after_fork(bool in_child) {
  unlock_allocator();
  PrivateFd::unlock_after_fork(in_child);
  is_recording = false;
}

// A child starts with an empty table: the old records are held by threads that it does not have.
void start_records() {
  if (!DescriptorTable::start()) fatal("no memory is left for the table of descriptors");
  process_id = raw::call(SYS_getpid);
}

void start_child() {
  after_fork(true);
  start_records();
  if (Home* home = Homes::peek()) home->note_fork();
}

[[gnu::constructor]] void on_load() {
  nowhere = create<Environment>();
  if (!nowhere) fatal("no memory is left to start in");
  start_records();
  // Now, since the loader wants more stack than the smallest coroutine has.
  comes_before_libc = dlsym(RTLD_DEFAULT, "read") != hooks::libc_function("read");
  next_close.get<void>("close");
  next_sendmsg.get<void>("sendmsg");
  hooks::look_up_blocking_hooks();
  hooks::make_hooks_direct();
  hooks::pass_hooks_to(close_for_anyone, sendmsg_for_anyone);
  pthread_atfork(
      before_fork, [] { after_fork(false); }, start_child);
}

bool confirm(int fd, bool even_trusted) {
  const io::DescriptorRef descriptor = DescriptorTable::find(fd);
  return !descriptor || (!even_trusted && descriptor->is_exclusive()) || descriptor->confirm();
}

}  // namespace

bool are_hooks_reached() { return comes_before_libc; }

long serve_and_record(const Call& call) { return can_record() ? BlockingTask().serve(call) : call.make(); }

int record_accepted(int listener, int result, int flags) {
  if (result < 0 || !can_record()) return result;
  if (const io::DescriptorRef parent = DescriptorTable::learn(listener)) {
    parent->confirm();
    io::register_client(*parent, result, flags);
  }
  confirm(result);
  return result;
}

void confirm(int fd) { confirm(fd, true); }

bool confirm_all(const Call& call, bool even_trusted) {
  bool is_true = true;
  if (call.number == SYS_ppoll) {
    const auto* fds = call.get<const pollfd*>(0);
    for (size_t i = 0; fds && i < call.get<size_t>(1); ++i) is_true &= confirm(fds[i].fd, even_trusted);
  } else if (call.number == SYS_pselect6) {
    for (const int index : {1, 2, 3}) {
      const auto* set = call.get<const fd_set*>(index);
      for (int fd = 0; set && fd < std::min(call.get<int>(0), FD_SETSIZE); ++fd) {
        if (FD_ISSET(fd, set)) is_true &= confirm(fd, even_trusted);
      }
    }
  } else {
    is_true = confirm(call.get<int>(0), even_trusted);
  }
  return is_true;
}

COSHIM_EXPORT int socket(int domain, int type, int protocol) noexcept {
  return confirmed(record(SYS_socket, domain, type, protocol));
}

COSHIM_EXPORT int socketpair(int domain, int type, int protocol, int ends[2]) noexcept {
  if (record(SYS_socketpair, domain, type, protocol, ends) != 0) return -1;
  for (const int fd : std::span(ends, 2)) confirmed(fd);
  return 0;
}

COSHIM_EXPORT int setsockopt(int fd, int level, int name, const void* value, socklen_t size) noexcept {
  return record(SYS_setsockopt, fd, level, name, value, size);
}

COSHIM_EXPORT int getsockopt(int fd, int level, int name, void* value, socklen_t* size) noexcept {
  return record(SYS_getsockopt, fd, level, name, value, size);
}

COSHIM_EXPORT int dup(int fd) noexcept { return confirmed(record(SYS_dup, fd)); }

COSHIM_EXPORT int dup3(int from, int to, int flags) noexcept { return record(SYS_dup3, from, to, flags); }

COSHIM_EXPORT int dup2(int from, int to) noexcept {
  if (from != to) return record(SYS_dup3, from, to, 0);
  return record(SYS_fcntl, from, F_GETFD) < 0 ? -1 : to;
}

COSHIM_EXPORT int close_range(unsigned first, unsigned last, int flags) noexcept {
  if (flags == 0) return record(SYS_close_range, first, last, 0);
  const long result = raw::call(SYS_close_range, first, last, flags);
  return result < 0 ? fail(-result) : 0;
}

COSHIM_EXPORT void closefrom(int first) noexcept {
  static constinit Next next;
  if (record(SYS_close_range, std::max(first, 0), UINT_MAX, 0) != 0) next.get<void(int)>(__func__)(first);
}

COSHIM_EXPORT int fclose(FILE* stream) {
  static constinit Next next;
  const int error = errno;
  const int fd = stream && can_record() ? fileno(stream) : -1;
  errno = error;
  if (fd >= 0) DescriptorTable::before_close(fd, BlockingTask().environment().poller());
  const int result = next.get<int(FILE*)>(__func__)(stream);
  if (fd >= 0) DescriptorTable::after_close(fd);
  return result;
}

// Each of these takes at most one more argument, which fits a pointer.
#define COSHIM_TAKE_ARGUMENT(last)            \
  static constinit Next next;                 \
  va_list list;                               \
  va_start(list, last);                       \
  void* const argument = va_arg(list, void*); \
  va_end(list)

COSHIM_EXPORT int fcntl(int fd, int command, ...) {
  COSHIM_TAKE_ARGUMENT(command);
  return control(next, __func__, fd, command, argument);
}

COSHIM_EXPORT int fcntl64(int fd, int command, ...) {
  COSHIM_TAKE_ARGUMENT(command);
  return control(next, __func__, fd, command, argument);
}

COSHIM_EXPORT int ioctl(int fd, unsigned long request, ...) noexcept {
  COSHIM_TAKE_ARGUMENT(request);
  if (request == FIONBIO) return record(SYS_ioctl, fd, request, argument);
  return next.get<int(int, unsigned long, ...)>(__func__)(fd, request, argument);
}

}  // namespace coshim::co
