// Turning the hooks on, the calls that yield without them, and those hooks that only the library needs:
// the preload meets the same calls inside libc.
#include <atomic>

#include "core/message.h"
#include "shim/co/home.h"
#include "shim/co/records.h"
#include "shim/hooks/next.h"

using namespace coshim;
using namespace coshim::co;

extern "C" [[noreturn]] void __chk_fail();

namespace {

void set_hooks(bool is_on) {
  Home* home = Homes::get();
  if (!home) return;
  home->current->has_hooks = is_on;
  home->current->update_hooks();
}

int accept_as(Task* task, int fd, sockaddr* peer, socklen_t* size, int flags) {
  static constinit hooks::Next next;
  if (task) return static_cast<int>(hooks::serve(*task, SYS_accept4, fd, peer, size, flags));
  return record_accepted(fd, next.get<decltype(accept4)>("accept4")(fd, peer, size, flags), flags);
}

void check_room(size_t wanted, size_t room) {
  if (wanted > room) __chk_fail();
}

}  // namespace

void co_enable_hook_sys() {
  static constinit std::atomic<bool> has_said = false;
  if (!are_hooks_reached() && !has_said.exchange(true)) {
    say("co_enable_hook_sys: calls will block, as libc was loaded first: link the program with -lcoshim-co");
  }
  set_hooks(true);
}

void co_disable_hook_sys() { set_hooks(false); }

bool co_is_enable_sys_hook() { return Homes::peek() && Homes::peek()->current->has_hooks; }

int co_poll(stCoEpoll_t*, pollfd* fds, nfds_t count, int timeout_ms) {
  Routine* self = running();
  if (!self) return poll(fds, count, timeout_ms);
  const long ready = hooks::poll_milliseconds(*self, fds, count, timeout_ms);
  // One that is resumed early learns what is ready by now, as in libco.
  return static_cast<int>(ready < 0 && errno == EINTR ? hooks::poll_milliseconds(*self, fds, count, 0)
                                                      : ready);
}

int co_accept(int fd, sockaddr* peer, socklen_t* size) { return accept_as(running(), fd, peer, size, 0); }

COSHIM_EXPORT int accept(int fd, sockaddr* peer, socklen_t* size) {
  return accept_as(static_cast<Task*>(hooked_task), fd, peer, size, 0);
}

COSHIM_EXPORT int accept4(int fd, sockaddr* peer, socklen_t* size, int flags) {
  return accept_as(static_cast<Task*>(hooked_task), fd, peer, size, flags);
}

// What _FORTIFY_SOURCE turns calls into, beyond those in the table of hooks.

COSHIM_EXPORT ssize_t __recvfrom_chk(int fd, void* data, size_t size, size_t room, int flags, sockaddr* from,
                                     socklen_t* length) {
  check_room(size, room);
  return recvfrom(fd, data, size, flags, from, length);
}

COSHIM_EXPORT int __ppoll_chk(pollfd* fds, nfds_t count, const timespec* timeout, const sigset_t* mask,
                              size_t room) {
  check_room(count, room / sizeof *fds);
  return ppoll(fds, count, timeout, mask);
}
