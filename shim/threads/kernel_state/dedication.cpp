// The way out for a thread that changes kernel state which is per thread and cannot be emulated: it
// gets a kernel thread to itself for good, and so does each thread that it starts afterwards.
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <cstring>

#include "shim/io/descriptor.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/monitor.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/table.h"

namespace coshim::threads {
namespace {

// 0 for a thread that shares its kernel threads, and -ESRCH for an id that is not one of ours.
long dedicated_id(pid_t id) {
  const Guard guard(table.lock);
  const Thread* thread = table.find(id);
  if (!thread) return -ESRCH;
  return keeps_kernel_thread(*thread) ? thread->dedicated_worker()->id() : 0;
}

void keep_borrowed_worker(pid_t id) {
  const Guard guard(table.lock);
  const Thread* thread = table.find(id);
  if (thread && thread->dedicated_worker()) thread->dedicated_worker()->is_lent = false;
}

Worker* obtain_worker(pid_t id) {
  if (id == table.process_id()) return monitor::vacate_first_thread();
  Worker* worker = nullptr;
  monitor::run([&] { return (worker = pool::start_dedicated()) != nullptr; });
  return worker;
}

bool bind(pid_t id, Worker& worker, bool is_lent) {
  const Guard guard(table.lock);
  Thread* thread = table.find(id);
  if (!thread || thread->bound_to) return false;
  worker.is_lent = is_lent;
  thread->bound_to = &worker;
  table.mark(ThreadTable::kIsDedicated, *thread, 1);
  return true;
}

void provide_worker(pid_t id, bool is_lent) {
  Worker* worker = obtain_worker(id);
  if (worker && bind(id, *worker, is_lent)) {
    ++status.dedicated_threads;
  } else if (worker) {
    pool::dismiss(*worker);
  }
}

void explain(const char* what) {
  explain_fallback(
      Line("a thread ", what, ", so it and those that it starts get kernel threads of their own"));
}

// False if it has no kernel thread for good, or had one for this reason or a weightier one.
bool note_reason(pid_t id, const char* what) {
  const Guard guard(table.lock);
  Thread* thread = table.find(id);
  return thread && keeps_kernel_thread(*thread) && !thread->dedicated_worker()->has_own_state &&
         thread->dedicated_for.exchange(what) != what;
}

void note_own_state(pid_t id, const char* what) {
  bool is_news = false;
  note_reason(id, what);
  {
    const Guard guard(table.lock);
    const Thread* thread = table.find(id);
    is_news =
        thread && thread->dedicated_worker() && !thread->dedicated_worker()->has_own_state.exchange(true);
  }
  if (is_news) explain(what);
}

struct MemoryPolicy {
  int mode = 0;
  unsigned long nodes[16] = {};

  MemoryPolicy() { raw::call(SYS_get_mempolicy, &mode, nodes, 8 * sizeof nodes, nullptr, 0); }
  bool operator==(const MemoryPolicy&) const = default;
};

// Many programs set what is already so, and that needs no kernel thread.
bool changes_nothing(const Call& call) {
  const pid_t shared = monitor::id();
  switch (call.number) {
    case SYS_sched_setaffinity: {
      cpu_set_t wanted{};
      cpu_set_t present{};
      return coshim_user_copy(&wanted, call.get<void*>(2), std::min(call.get<size_t>(1), sizeof wanted)) &&
             raw::call(SYS_sched_getaffinity, shared, sizeof present, &present) > 0 &&
             std::memcmp(&wanted, &present, sizeof wanted) == 0;
    }
    case SYS_sched_setscheduler:
    case SYS_sched_setparam: {
      const bool has_policy = call.number == SYS_sched_setscheduler;
      int priority = 0;
      return (!has_policy || call.get<int>(1) == SCHED_OTHER) &&
             copy_in(priority, call.get<void*>(has_policy ? 2 : 1)) && priority == 0 &&
             raw::call(SYS_sched_getscheduler, shared) == SCHED_OTHER;
    }
    case SYS_setpriority:
      return raw::call(SYS_getpriority, PRIO_PROCESS, shared) == 20 - call.get<int>(2);
    default:
      return false;
  }
}

void dedicate_all(Thread& self, const char* what) {
  const auto find_next = [] {
    const Guard guard(table.lock);
    const Thread* thread = table.find_if([](const Thread& each) {
      return !each.dedicated_worker() || !each.dedicated_worker()->has_own_state;
    });
    return thread ? thread->id : 0;
  };
  while (const pid_t id = find_next()) {
    if (dedicate(self, id, what) == -ENOMEM) return;
  }
}

}  // namespace

long dedicate(Thread& self, pid_t id, const char* what) {
  keep_borrowed_worker(id);
  if (dedicated_id(id) == 0) provide_worker(id, false);
  keep_borrowed_worker(id);  // It may have borrowed one meanwhile.
  if (what) note_own_state(id, what);
  if (self.must_move()) self.yield();
  const long result = dedicated_id(id);
  return result == 0 ? -ENOMEM : result;
}

long dedicate_alone(Thread& self, pid_t id, const char* what) {
  const long result = dedicate(self, id, nullptr);
  if (note_reason(id, what))
    explain_fallback(Line("a thread ", what, ", so it gets a kernel thread of its own"));
  return result;
}

long call_on_own_kernel_thread(Thread& self, const Call& call, const char* what) {
  const long result = dedicate(self, self.id, what);
  return result < 0 ? result : self.kernel_call(call);
}

bool keeps_kernel_thread(const Thread& thread) {
  return thread.dedicated_worker() && !thread.dedicated_worker()->is_lent;
}

void borrow_kernel_thread(Thread& self) {
  if (!self.dedicated_worker()) {
    self.dedicated_for = "has child processes";
    provide_worker(self.id, self.id != table.process_id());
  }
  if (self.must_move()) self.yield();
}

void return_kernel_thread(Thread& self) {
  constexpr int kAnyOwnChild = WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD;
  Worker& worker = self.worker();
  if (!worker.is_dedicated || !worker.is_lent || may_be_filtered(self) ||
      raw::call(SYS_waitid, P_ALL, 0, nullptr, kAnyOwnChild, nullptr) != -ECHILD)
    return;
  {
    const Guard guard(table.lock);
    if (!worker.is_lent.exchange(false)) return;
    self.bound_to = nullptr;
    worker.is_dismissed = true;
  }
  self.yield();
}

// Programs try numbers to see whether the kernel has them, which changes nothing.
long call_unfamiliar(Thread& self, const Call& call) {
  constexpr unsigned long kFarBeyondAnyCall = 1024;
  if (static_cast<unsigned long>(call.number) >= kFarBeyondAnyCall) return self.kernel_call(call);
  borrow_kernel_thread(self);
  if (!self.worker().is_dedicated) return -ENOMEM;
  const long result = self.kernel_call(call);
  if (result == -ENOSYS) {
    return_kernel_thread(self);
  } else {
    dedicate(self, self.id, kChangesOwnState);
  }
  return result;
}

long call_on_kernel_thread_of(Thread& self, const Call& call, int index, const char* what) {
  const pid_t id = call.get<pid_t>(index) == 0 ? self.id : call.get<pid_t>(index);
  if (dedicated_id(id) < 0) return self.kernel_call(call);
  const long kernel_id = dedicate(self, id, what);
  return kernel_id < 0 ? kernel_id : self.kernel_call(call.with(index, kernel_id));
}

Thread* find_by_either_id(pid_t id) {
  Thread* found = table.find(id);
  if (found || ThreadTable::is_invented(id)) return found;
  const Worker* worker = nullptr;
  return table.find_marked(
      ThreadTable::kIsDedicated, 1,
      [&](const Thread& thread) { return (worker = thread.dedicated_worker()) != nullptr; },
      [&](const Thread&) { return worker->id() == id; });
}

bool may_be_filtered(const Thread& self) { return self.worker().is_filtered || process.all_threads_filtered; }

pid_t kernel_id_for(Thread& self, pid_t id) {
  const long found = dedicated_id(id == 0 ? self.id : id);
  return found < 0 ? id : found == 0 ? monitor::id() : static_cast<pid_t>(found);
}

long ask_about_thread(Thread& self, const Call& call) {
  const int index = syscalls::row_of(call.number).find('t');
  return self.kernel_call(call.with(index, kernel_id_for(self, call.get<pid_t>(index))));
}

long change_thread(Thread& self, const Call& call) {
  const int index = syscalls::row_of(call.number).find('t');
  const pid_t id = call.get<pid_t>(index) == 0 ? self.id : call.get<pid_t>(index);
  if (dedicated_id(id) == 0 && changes_nothing(call)) return 0;
  return call_on_kernel_thread_of(self, call, index, "has its own affinity or priority");
}

long sys_priority(Thread& self, const Call& call) {
  constexpr int kIoPriorityOfThread = 1;
  const bool is_io = call.number == SYS_ioprio_get || call.number == SYS_ioprio_set;
  if (call.get<int>(0) != (is_io ? kIoPriorityOfThread : PRIO_PROCESS)) return self.kernel_call(call);
  return syscalls::has(call.number, syscalls::kSets) ? change_thread(self, call)
                                                     : ask_about_thread(self, call);
}

long change_own_state(Thread& self, const Call& call) {
  return call_on_own_kernel_thread(self, call, kChangesOwnState);
}

long ask_or_change_own_state(Thread& self, const Call& call) {
  return call.get<int>(0) == -1 ? self.kernel_call(call) : change_own_state(self, call);
}

long sys_arch_prctl(Thread& self, const Call& call) {
  self.changes_thread_pointer = true;  // Perhaps.
  if (const char* what = arch::unswitched_state_in(call)) return call_on_own_kernel_thread(self, call, what);
  const long result = self.kernel_call(call);
  const char* what = arch::unswitched_state_allowed_by(call);
  if (what && result == 0) dedicate_all(self, what);
  return result;
}

bool has_state_to_inherit(Worker& worker) {
  if (worker.has_own_state || !worker.has_set_memory_policy) return worker.has_own_state;
  const MemoryPolicy own;
  if (monitor::run([&] { return own == MemoryPolicy(); })) return false;
  explain("has its own memory policy");
  return true;
}

// libnuma sets a policy and takes it back just to see what the kernel knows, so nothing is said yet.
long sys_set_mempolicy(Thread& self, const Call& call) {
  const long result = call_on_own_kernel_thread(self, call, nullptr);
  note_reason(self.id, "has set its memory policy");
  if (result == 0) self.worker().has_set_memory_policy = true;
  return result;
}

long sys_unshare(Thread& self, const Call& call) {
  if (call.get<int>(0) == 0) return 0;
  const bool copies_descriptors = call.get<int>(0) & CLONE_FILES;
  if (copies_descriptors) io::Descriptor::share_all();
  const long result = call_on_own_kernel_thread(self, call, "calls unshare");
  if (result == 0 && copies_descriptors) self.worker().has_own_descriptors = true;
  return result;
}

}  // namespace coshim::threads
