#include "shim/threads/start.h"

#include <dlfcn.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstring>

#include "core/memory.h"
#include "shim/io/descriptor.h"
#include "shim/status/filter.h"
#include "shim/status/host.h"
#include "shim/threads/dispatch.h"
#include "shim/threads/futex/futex.h"
#include "shim/threads/futex/shared_mutex.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/process/lifetime.h"
#include "shim/threads/scheduler/cpus.h"
#include "shim/threads/scheduler/monitor.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/stacks.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/signals/cancellation.h"
#include "shim/threads/signals/signals.h"

// The linker marks the ends of the section.
extern "C" [[gnu::visibility("hidden")]] char __start_coshim_per_process[], __stop_coshim_per_process[];

namespace coshim::threads {
namespace {

// libc's clock_gettime may be another preload's, and a loop has no thread pointer to run that with.
auto find_clock_reader() {
  void* vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* reader = vdso ? dlsym(vdso, arch::kVdsoClock) : nullptr;
  int counter = PR_TSC_ENABLE;
  raw::call(SYS_prctl, PR_GET_TSC, &counter);
  return reader && counter == PR_TSC_ENABLE ? reinterpret_cast<decltype(clock_reader)>(reader)
                                            : read_clock_by_call;
}

// In a child that is about to end.
bool try_kernel_thread() {
  static constinit std::atomic<pid_t> id = 0;
  const Stack stack = Stack::map(page_size());
  return stack && pool::start_kernel_thread(
                      stack.top, id, [](void*) { pool::end_kernel_thread(); }, nullptr) > 0;
}

void learn_from_kernel(Thread& main, SignalSet mask) {
  size_t size = 0;
  main.thread_pointer = arch::thread_pointer();
  main.processor.save();
  main.signals.mask = mask;
  note_mask(main, mask);
  // A signalfd made before now is for signals that are blocked. SIGPIPE is blocked to be rid of it.
  signalfd_signals |= mask & ~bit_of(SIGPIPE);
  main.cpu_time = now(CLOCK_THREAD_CPUTIME_ID);
  raw::call(SYS_sigaltstack, nullptr, &main.signals.alternate_stack);
  main.signals.alternate_stack.ss_flags &= ~SS_ONSTACK;
  raw::call(SYS_get_robust_list, 0, &main.robust_list, &size);
  raw::call(SYS_prctl, PR_GET_TID_ADDRESS, &main.id_to_clear);
  raw::call(SYS_prctl, PR_GET_NAME, main.name);
  // The first kernel thread may end before the main thread's memory does, and must not write to it then.
  raw::call(SYS_set_tid_address, nullptr);
}

// Returns 0 or -errno.
long acquire_resources(Thread*& main) {
  void* memory = allocate(sizeof(Thread));
  std::memset(__start_coshim_per_process, 0, __stop_coshim_per_process - __start_coshim_per_process);
  upcalls = {reap_thread, route_signals, has_held_signals, wake_for_vfork_children};
  if (!memory || !io::DescriptorTable::start() || !start_buckets() || !start_stacks() || !table.start())
    return -ENOMEM;
  start_mappings();
  start_deferring();
  long result = monitor::prepare();
  status.kernel_threads = 1;
  contention_counter = &status.contended_locks;
  cpus::learn();
  if (result == 0) result = pool::start(settings().loops != 0 ? settings().loops : cpus::count());
  if (result != 0) {
    monitor::abandon();
    cpus::forget();
    return result;
  }
  main = new (memory) Thread(pool::environment());
  table.add_main(*main);
  return 0;
}

bool become_coroutine(SignalSet mask, GateServer* gate, Action::Handler trap) {
  if (const auto [reason, address] = arch::route_libc_calls(gate); reason) {
    go_native(Line("libc's code cannot be patched: ", reason, " at ", address));
    return false;
  }
  arch::find_libc_wrappers();
  // The vDSO makes a system call for some clock sources, which is fatal on a worker until traps have a
  // handler.
  const auto fast_clock_reader = find_clock_reader();
  clock_reader = read_clock_by_call;
  Thread* main = nullptr;
  if (const long error = acquire_resources(main)) {
    go_native(Line("the runtime cannot get what it needs: ", strerrordesc_np(-error)));
    return false;
  }
  arch::disown_restartable_sequences();
  learn_from_kernel(*main, mask);
  const unsigned slots = pool::environment().limit();
  say_if_verbose("threads run as coroutines, on at most ", slots, slots == 1 ? " loop" : " loops");
  status.mode = Mode::kThreads;
  ++status.coroutines_started;
  take_over_actions({trap, SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART | Action::kHasRestorer,
                     coshim_signal_restorer, 0});
  clock_reader = fast_clock_reader;
  collect_from_kernel(*main, kAllSignals);
  open_shortcuts();
  monitor::take_over_from(*main);
  arch::set_gate_caller(main);
  main->in_runtime = false;
  getpid();  // Any call will do: a signal that is waiting is delivered on the way out of it.
  return true;
}

}  // namespace

void start(GateServer* gate, Action::Handler trap) {
  const int saved_errno = errno;
  const char* obstacle = find_obstacle_in_host();
  if (uses_user_dispatch) obstacle = "the program uses Syscall User Dispatch";
  if (!obstacle) obstacle = find_obstacle_in_filter(Need::kThreads, try_kernel_thread);
  const EarlierState earlier = obstacle ? EarlierState{obstacle} : find_earlier_state();
  obstacle = earlier.obstacle ? earlier.obstacle : arch::prepare();
  if (obstacle) {
    go_native(Line(obstacle));
  } else {
    learn_mutex_kinds();
    const SignalSet mask = set_kernel_mask(kAllSignals);
    if (!become_coroutine(mask, gate, trap)) {
      arch::undo_prepare();
      set_kernel_mask(mask);
    }
    if (earlier.signals_itself) process.signals_itself = true;
    if (earlier.has_set_that_must_not_nest) io::DescriptorTable::forbid_nesting();
  }
  errno = saved_errno;
}

void CreationScope::mark(bool is_creating) {
  if (auto* self = static_cast<Thread*>(arch::gate_caller()); self && status.mode == Mode::kThreads) {
    self->is_creating_thread = is_creating;
    self->stack_for_child = nullptr;
  }
}

}  // namespace coshim::threads
