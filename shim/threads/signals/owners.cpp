// Files that signal one thread, by F_OWNER_TID. As for a timer, the kernel sends kCarrierSignal to the
// process instead, and the signal is rebuilt on arrival.
#include <fcntl.h>
#include <linux/kcmp.h>

#include "core/memory.h"
#include "shim/status/filter.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/monitor.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

// It outlives its descriptor, since the kernel goes on naming that in the signals of a duplicate.
struct Owner {
  Link<Owner> link;
  int fd;
  pid_t thread;
  int signal;  // as F_SETSIG has it
};

COSHIM_PER_PROCESS List<Owner> owners;

template <class Predicate>
Owner* find_owner(Predicate predicate) {
  Owner* owner = owners.front();
  while (owner && !predicate(*owner)) owner = owner->link.next;
  return owner;
}

Owner* owner_set_through(int fd) {
  return find_owner([fd](const Owner& owner) { return owner.fd == fd; });
}

Owner* owner_of(int fd) {
  const pid_t us = table.process_id();
  if (Owner* owner = owner_set_through(fd)) return owner;
  if (is_under_filter()) return owners.back();  // The filter may forbid kcmp.
  return find_owner(
      [&](const Owner& owner) { return raw::call(SYS_kcmp, us, us, KCMP_FILE, fd, owner.fd) == 0; });
}

void forget(Owner* owner) {
  if (!owner) return;
  owners.remove(*owner);
  destroy(owner);
}

long set_owner(const Call& call, Owner* present) {
  const int fd = call.get<int>(0);
  f_owner_ex wanted = {F_OWNER_PID, call.get<pid_t>(2)};
  if (call.get<int>(1) == F_SETOWN_EX && !copy_in(wanted, call.get<void*>(2))) return call.make();
  const bool is_ours = (wanted.type == F_OWNER_TID || wanted.type == F_OWNER_PID) && table.find(wanted.pid);
  const f_owner_ex whole_process = {F_OWNER_PID, table.process_id()};
  if (const long error = is_ours ? raw::call(SYS_fcntl, fd, F_SETOWN_EX, &whole_process) : call.make())
    return error;
  const bool is_thread = is_ours && wanted.type == F_OWNER_TID;
  if (!is_thread && !present) return 0;
  const int signal = present ? present->signal : static_cast<int>(raw::call(SYS_fcntl, fd, F_GETSIG));
  forget(present);
  forget(owner_set_through(fd));
  auto* owner = is_thread ? create<Owner>(Owner{{}, fd, wanted.pid, signal}) : nullptr;
  if (owner) owners.push_back(*owner);
  return raw::call(SYS_fcntl, fd, F_SETSIG, owner ? kCarrierSignal : signal);
}

}  // namespace

std::optional<long> serve_owner_command(const Call& call) {
  const int fd = call.get<int>(0);
  const int command = call.get<int>(1);
  const bool sets_owner = command == F_SETOWN || command == F_SETOWN_EX;
  if (!sets_owner && command != F_GETOWN && command != F_GETOWN_EX && command != F_GETSIG &&
      command != F_SETSIG)
    return std::nullopt;
  if (PrivateFd::is_private(fd)) return -EBADF;
  const Guard guard(table.lock);
  Owner* owner =
      !owners.empty() && raw::call(SYS_fcntl, fd, F_GETSIG) == kCarrierSignal ? owner_of(fd) : nullptr;
  if (sets_owner) return set_owner(call, owner);
  if (!owner) return call.make();
  const pid_t thread = table.find(owner->thread) ? owner->thread : 0;
  if (command == F_GETOWN) return thread;
  if (command == F_GETOWN_EX)
    return copy_out(call.get<void*>(2), f_owner_ex{F_OWNER_TID, thread}) ? 0 : -EFAULT;
  if (command == F_GETSIG) return owner->signal;
  if (call.get<unsigned>(2) > kLastSignal) return -EINVAL;
  owner->signal = call.get<int>(2);
  return 0;
}

std::optional<long> start_file_signals(Thread& self, const Call& call) {
  process.signals_itself = true;
  if (keeps_kernel_thread(self) || PrivateFd::is_private(call.get<int>(0))) return std::nullopt;
  return monitor::run([&] { return call.make(); });
}

void forward_file_signal(siginfo_t info, Loop* from) {
  const Owner* owner = info.si_code > 0 ? owner_of(info.si_fd) : nullptr;
  Thread* thread = owner ? table.find(owner->thread) : nullptr;
  if (!thread) return;
  if (owner->signal == 0) {
    info = {};
    info.si_code = SI_KERNEL;
  }
  info.si_signo = owner->signal == 0 ? SIGIO : owner->signal;
  post_signal(*thread, info, false, from);
}

bool has_thread_owners() { return !owners.empty(); }

}  // namespace coshim::threads
