#include "shim/threads/start.h"

#include <dlfcn.h>
#include <sys/prctl.h>

#include <cstring>

#include "core/memory.h"
#include "shim/io/descriptor.h"
#include "shim/status/host.h"
#include "shim/threads/cpus.h"
#include "shim/threads/futex/futex.h"
#include "shim/threads/futex/shared_mutex.h"
#include "shim/threads/lifetime.h"
#include "shim/threads/mappings.h"
#include "shim/threads/monitor.h"
#include "shim/threads/pool.h"
#include "shim/threads/proc_files.h"
#include "shim/threads/process/credentials.h"
#include "shim/threads/process/seccomp.h"
#include "shim/threads/shortcut.h"
#include "shim/threads/signals/pending.h"
#include "shim/threads/signals/routing.h"
#include "shim/threads/signals/timers.h"
#include "shim/threads/stacks.h"
#include "shim/threads/table.h"
#include "shim/x86_64/entry.h"
#include "shim/x86_64/machine.h"

namespace coshim::threads {
namespace {

// libc's clock_gettime may be another preload's, and a loop has no thread pointer to run that with.
void read_clocks_directly() {
  void* vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* reader = vdso ? dlsym(vdso, "__vdso_clock_gettime") : nullptr;
  int counter = PR_TSC_ENABLE;
  raw::call(SYS_prctl, PR_GET_TSC, &counter);
  clock_reader = reader && counter == PR_TSC_ENABLE ? reinterpret_cast<decltype(clock_reader)>(reader)
                                                    : read_clock_by_call;
}

// A forked child starts again, over whatever its parent left.
bool reset_tables() {
  LoneReader::place_is_taken = has_foreign_threads = all_threads_filtered = false;
  start_pending();
  start_routing();
  start_timers();
  start_credentials();
  start_proc_files();
  if (!io::DescriptorTable::start() || !start_futexes() || !start_stacks()) return false;
  start_mappings();
  return true;
}

void learn_from_kernel(Thread& main, SignalSet mask) {
  size_t size = 0;
  main.thread_pointer = machine::thread_pointer();
  machine::save_thread_state(main.key_rights);
  main.signals.mask = mask;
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
long acquire_resources(unsigned seats, Thread*& main) {
  void* memory = allocate(sizeof(Thread));
  if (!memory || !reset_tables() || !table.start()) return -ENOMEM;
  long result = monitor::prepare();
  status.kernel_threads = 1;
  if (result == 0) result = pool::start(seats);
  if (result != 0) {
    monitor::abandon();
    return result;
  }
  main = new (memory) Thread(pool::environment());
  table.add_main(*main);
  return 0;
}

bool become_coroutine(SignalSet mask) {
  if (!open_gate()) return false;
  const unsigned cpus = usable_cpus();
  const unsigned seats = settings().loops != 0 ? settings().loops : cpus;
  Thread* main = nullptr;
  if (const long error = acquire_resources(seats, main)) {
    go_native(Line("the runtime cannot get what it needs: ", strerrordesc_np(-error)));
    return false;
  }
  learn_from_kernel(*main, mask);
  say_if_verbose("threads run as coroutines, on at most ", seats, seats == 1 ? " loop" : " loops");
  status.mode = Mode::kThreads;
  ++status.coroutines_started;
  install_handlers();
  open_shortcuts();
  monitor::take_over_from(*main);
  enter_program(*main);
  return true;
}

}  // namespace

void start() {
  const int saved_errno = errno;
  const char* obstacle = find_obstacle_in_host();
  if (!obstacle) obstacle = machine::prepare();
  if (obstacle) {
    go_native(Line(obstacle));
  } else {
    read_clocks_directly();
    learn_mutex_kinds();
    const SignalSet mask = set_kernel_mask(kAllSignals);
    if (!become_coroutine(mask)) set_kernel_mask(mask);
  }
  errno = saved_errno;
}

void CreationScope::mark(bool is_creating) {
  if (auto* self = static_cast<Thread*>(machine::gate_caller()); self && status.mode == Mode::kThreads) {
    self->is_creating_thread = is_creating;
    self->stack_for_child = nullptr;
  }
}

}  // namespace coshim::threads
