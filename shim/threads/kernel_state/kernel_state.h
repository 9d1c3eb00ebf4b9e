// Threads that change what the kernel keeps for each thread.
#pragma once

#include <optional>

#include "shim/threads/scheduler/monitor.h"
#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

inline constexpr char kChangesOwnState[] = "changes its own privileges, namespaces or policies";
inline constexpr char kLocksSharedMutex[] = "locks a robust or priority-inheriting mutex in shared memory";

// For state that new threads inherit. `what` completes "a thread ...", or is null if nothing is to be said or
// inherited. Returns the kernel's id for the thread with this id, or -errno. If that is the caller, it
// returns on the new kernel thread.
long dedicate(Thread& self, pid_t id, const char* what);
// The same, for state that they do not inherit.
long dedicate_alone(Thread& self, pid_t id, const char* what);
long call_on_own_kernel_thread(Thread& self, const Call& call, const char* what);
// Whether it has one for good.
bool keeps_kernel_thread(const Thread& thread);

// A child belongs to the kernel thread that forked it, whose end sends its PR_SET_PDEATHSIG signal. So a
// thread has a kernel thread on loan while it has children or tracees. The main thread gets the first one,
// which alone outlives its exec, and keeps it: the monitor does not move back.
void borrow_kernel_thread(Thread& self);
// Does nothing unless it is on loan and has no children.
void return_kernel_thread(Thread& self);

// For a call that reads the caller's memory, perhaps under a protection key.
template <class Function>
long run_on_monitor(Thread& self, Function function) {
  self.processor.save();
  return monitor::run([&] {
    self.processor.load_key_rights();
    return function();
  });
}

// For a call that may change the caller's state in the kernel, in ways that nothing here knows of.
long call_unfamiliar(Thread& self, const Call& call);
long sys_unshare(Thread& self, const Call& call);
long change_own_state(Thread& self, const Call& call);
// For a call whose argument at `index` names the thread to change. `what` is as for dedicate.
long call_on_kernel_thread_of(Thread& self, const Call& call, int index, const char* what);

// A thread may go by its kernel thread's id: see shared_mutex.h. Needs the table's lock.
Thread* find_by_either_id(pid_t id);

// Whether a seccomp filter of the program's may forbid calls that it does not make itself.
bool may_be_filtered(const Thread& self);

// The id by which the kernel can be asked about this thread, 0 being the caller. Others' ids are kept.
pid_t kernel_id_for(Thread& self, pid_t id);

// For a write, sendto or sendmsg. Empty unless it asks netlink about a thread with an invented id.
std::optional<long> ask_for_task_statistics(Thread& self, const Call& call);

// For the calling kernel thread.
bool has_state_to_inherit(Worker& worker);

// earlier_state.cpp

// What the program has done before its first thread that would stay behind on that kernel thread.
struct EarlierState {
  const char* obstacle = nullptr;  // the reason to stay native, if there is one
  bool signals_itself = false;
  bool has_set_that_must_not_nest = false;  // see io::may_report_once
};
EarlierState find_earlier_state();

// seccomp, and prctl with PR_SET_SECCOMP.
long sys_seccomp(Thread& self, const Call& call);

}  // namespace coshim::threads
