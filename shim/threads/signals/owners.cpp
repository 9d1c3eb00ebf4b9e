// Files that signal one thread, by F_OWNER_TID. The kernel does not know that thread, so the file signals the
// process instead, and the signal is passed on by the descriptor that it names.
//
// The number stays with the file if another process takes that over, so it is the program's own where it can
// be. A standard signal would merge with another thread's, so for a second thread it is kCarrierSignal.
#include <fcntl.h>
#include <linux/kcmp.h>
#include <poll.h>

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
  int signal;       // as the program's F_SETSIG has it
  int carrier = 0;  // as the kernel's has
  bool is_paused = false;

  int number() const { return signal == 0 ? SIGIO : signal; }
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

Owner* owner_of(int fd, long carrier) {
  const pid_t us = table.process_id();
  if (Owner* owner = owner_set_through(fd); owner && owner->carrier == carrier) return owner;
  // The filter may forbid kcmp.
  const bool may_compare = !is_under_filter();
  return find_owner([&](const Owner& owner) {
    return owner.carrier == carrier &&
           (may_compare ? raw::call(SYS_kcmp, us, us, KCMP_FILE, fd, owner.fd) == 0
                        : carrier == kCarrierSignal);
  });
}

// The number may be another file's by now, or another process may have taken the file over.
Owner* present_owner(int fd) {
  f_owner_ex owner{};
  if (owners.empty() || raw::call(SYS_fcntl, fd, F_GETOWN_EX, &owner) != 0 || owner.pid != table.process_id())
    return nullptr;
  return owner_of(fd, raw::call(SYS_fcntl, fd, F_GETSIG));
}

// SIGURG names no descriptor.
Owner* owner_with_urgent_data() {
  return find_owner([](const Owner& owner) {
    pollfd question = {owner.fd, POLLPRI, 0};
    timespec at_once{};
    return raw::call(SYS_ppoll, &question, 1, &at_once, nullptr, 0) > 0 && (question.revents & POLLPRI) &&
           present_owner(owner.fd) == &owner;
  });
}

long choose_carrier(Owner& owner, int fd) {
  const int number = owner.number();
  const bool may_merge =
      number < kFirstRealTimeSignal && find_owner([&](const Owner& other) {
        return other.carrier == number && other.thread != owner.thread && table.find(other.thread);
      });
  owner.carrier = may_merge || !(kRoutedSignals & bit_of(number)) ? kCarrierSignal : number;
  return raw::call(SYS_fcntl, fd, F_SETSIG, owner.carrier);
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
  if (!present) forget(owner_set_through(fd));
  if (!is_thread && !present) return 0;
  const int signal = present ? present->signal : static_cast<int>(raw::call(SYS_fcntl, fd, F_GETSIG));
  forget(present);
  forget(owner_set_through(fd));
  auto* owner = is_thread ? create<Owner>(Owner{{}, fd, wanted.pid, signal}) : nullptr;
  if (!owner) return raw::call(SYS_fcntl, fd, F_SETSIG, signal);
  owners.push_back(*owner);
  return choose_carrier(*owner, fd);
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
  Owner* owner = present_owner(fd);
  if (sets_owner) return set_owner(call, owner);
  if (!owner) return call.make();
  const pid_t thread = table.find(owner->thread) ? owner->thread : 0;
  if (command == F_GETOWN) return thread;
  if (command == F_GETOWN_EX)
    return copy_out(call.get<void*>(2), f_owner_ex{F_OWNER_TID, thread}) ? 0 : -EFAULT;
  if (command == F_GETSIG) return owner->signal;
  if (call.get<unsigned>(2) > kLastSignal) return -EINVAL;
  owner->signal = call.get<int>(2);
  return choose_carrier(*owner, fd);
}

std::optional<long> start_file_signals(Thread& self, const Call& call) {
  process.signals_itself = true;
  if (keeps_kernel_thread(self) || PrivateFd::is_private(call.get<int>(0))) return std::nullopt;
  return monitor::run([&] { return call.make(); });
}

bool forward_file_signal(siginfo_t info, Loop* from) {
  if (!may_be_for_owner(info.si_signo)) return false;
  const bool is_urgent = info.si_signo == SIGURG && info.si_code == SI_KERNEL;
  const bool names_file = (info.si_code >= POLL_IN && info.si_code <= POLL_HUP) || info.si_code == SI_SIGIO;
  const Owner* owner = is_urgent    ? owner_with_urgent_data()
                       : names_file ? owner_of(info.si_fd, info.si_signo)
                                    : nullptr;
  if (!owner) return false;
  if (!is_urgent && owner->signal == 0) {
    info = {};
    info.si_code = SI_KERNEL;
  }
  if (!is_urgent) info.si_signo = owner->number();
  if (Thread* thread = table.find(owner->thread)) post_signal(*thread, info, false, from);
  return true;
}

bool may_be_for_owner(int signal) {
  return find_owner([signal](const Owner& owner) { return signal == SIGURG || owner.carrier == signal; });
}

// Of the threads' ids, only the main one's outlives an exec.
void pause_owners(bool pauses) {
  const pid_t us = table.process_id();
  owners.visit([&](Owner& owner) {
    if (pauses ? present_owner(owner.fd) != &owner : !owner.is_paused) return true;
    owner.is_paused = pauses;
    const f_owner_ex target = {pauses ? F_OWNER_TID : F_OWNER_PID, pauses && owner.thread != us ? 0 : us};
    if (!pauses) raw::call(SYS_fcntl, owner.fd, F_SETSIG, owner.carrier);
    raw::call(SYS_fcntl, owner.fd, F_SETOWN_EX, &target);
    if (pauses) raw::call(SYS_fcntl, owner.fd, F_SETSIG, owner.signal);
    return true;
  });
}

bool has_thread_owners() { return !owners.empty(); }

}  // namespace coshim::threads
