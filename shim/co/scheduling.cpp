// The calls that run the loop and feed its ready queue.
#include <sched.h>

#include <cstring>

#include "shim/co/home.h"

using namespace coshim;
using namespace coshim::co;

namespace {

// Lasts for as long as a call runs the loop.
class Looping {
 public:
  explicit Looping(Home& home) : home_(home), is_outermost_(home.is_on_main() && !home.is_looping) {
    home.usual_signal_mask = signal_mask();
    if (is_outermost_) home.is_looping = true;
  }
  ~Looping() {
    if (is_outermost_) home_.is_looping = false;
  }

 private:
  Home& home_;
  bool is_outermost_;
};

template <class IsDone>
int run_until(Home& home, IsDone is_done) {
  const Looping looping(home);
  while (!is_done()) {
    if (const long error = home.run_round(-1)) return fail(-error);
  }
  return 0;
}

int wait_for(Home& home, Routine& routine) {
  const auto has_finished = [&] { return routine.state == State::kFinished; };
  Routine& self = *home.current;
  if (home.is_on_main()) {
    routine.joiner = &self;
    const int outcome = run_until(home, [&] { return has_finished() || home.is_spent(); });
    routine.joiner = nullptr;
    if (outcome != 0 || has_finished()) return outcome;
    return refuse(EDEADLK, "co_join", "it is suspended or joins one that is, and none is left to resume it");
  }
  const long error = self.begin_waiting();
  if (error == 0 && !has_finished()) {
    routine.joiner = &self;
    self.arm();
    ++home.joining;
    self.park(WaitReason::kChild, raw::word(&routine));
    --home.joining;
    routine.joiner = nullptr;
  }
  self.end_waiting();
  return has_finished() ? 0 : fail(error != 0 ? -error : EINTR);
}

struct CpuLoop {
  int run() {
    const auto start = [](void* self) -> void* {
      const auto& loop = *static_cast<CpuLoop*>(self);
      loop.function(loop.cpu, loop.argument);
      return nullptr;
    };
    return co_spawn(nullptr, nullptr, start, this) == 0 && co_run() == 0 ? 0 : errno;
  }

  // Returns 0 or an error number.
  int start_thread() {
    cpu_set_t only{};
    CPU_SET(cpu, &only);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    const auto begin = [](void* self) -> void* {
      auto& loop = *static_cast<CpuLoop*>(self);
      loop.go.wait();
      if (loop.function) loop.error = loop.run();
      return nullptr;
    };
    int outcome = pthread_attr_setaffinity_np(&attributes, sizeof only, &only);
    if (outcome == 0) outcome = pthread_create(&thread, &attributes, begin, this);
    pthread_attr_destroy(&attributes);
    return outcome;
  }

  int cpu = 0;
  int error = 0;
  pfn_co_per_cpu_t function = nullptr;
  void* argument = nullptr;
  pthread_t thread{};
  Doorbell go;
};

}  // namespace

stCoEpoll_t* co_get_epoll_ct() { return Homes::get(); }

void co_eventloop(stCoEpoll_t* loop, pfn_co_eventloop_t check, void* argument) {
  // libco's period. Programs take work from other threads in `check`, and no event here announces it.
  constexpr int kCheckMilliseconds = 1;
  if (!loop || loop != Homes::peek()) {
    refuse(EPERM, __func__, "the loop is not this thread's");
    return;
  }
  const Looping looping(*loop);
  for (int timeout_ms = 0;; timeout_ms = check ? kCheckMilliseconds : -1) {
    if (const long error = loop->run_round(timeout_ms)) {
      refuse(-error, "co_eventloop cannot open its descriptors", strerrordesc_np(-error));
      return;
    }
    if (loop->is_on_main()) pthread_testcancel();
    if (check && check(argument) == -1) return;
  }
}

int co_spawn(stCoRoutine_t** co, const stCoRoutineAttr_t* attributes, pfn_co_routine_t function,
             void* argument) {
  Routine* routine = nullptr;
  const int outcome = co_create(&routine, attributes, function, argument);
  if (co) *co = routine;
  if (outcome != 0) return outcome;
  routine->is_detached = !co;
  Homes::peek()->spawn(*routine);
  return 0;
}

int co_join(stCoRoutine_t* co, void** result) {
  if (!may_control(co, __func__)) return -1;
  if (co->joiner || co->is_detached) return refuse(EINVAL, __func__, "it is detached or being joined");
  Home& home = *Homes::peek();
  for (const Routine* waiter = home.current; waiter; waiter = waiter->joiner) {
    if (waiter == co) return refuse(EDEADLK, __func__, "the coroutine is joining the caller");
  }
  if (wait_for(home, *co) != 0) return -1;
  if (result) *result = co->result;
  home.release(*co);
  return 0;
}

int co_sleep(int64_t milliseconds) {
  if (milliseconds < 0) return fail(EINVAL);
  const timespec span = to_timespec(to_nanoseconds(milliseconds / 1000, milliseconds % 1000 * kMillisecond));
  Routine* self = running();
  if (!self) return nanosleep(&span, nullptr);
  if (milliseconds != 0) return static_cast<int>(hooks::serve(*self, SYS_nanosleep, &span));
  const long error = self->begin_waiting();
  if (error == 0) self->yield();
  self->end_waiting();
  return error == 0 ? 0 : fail(-error);
}

int co_run() {
  Home* home = Homes::peek();
  return home ? run_until(*home, [&] { return home->is_spent(); }) : 0;
}

int co_run_per_cpu(pfn_co_per_cpu_t function, void* argument) {
  if (!function) return refuse(EINVAL, __func__, "the function is null");
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return -1;
  const Array<CpuLoop> loops(CPU_COUNT(&allowed));
  if (!loops) return fail(ENOMEM);
  size_t started = 0;
  int error = 0;
  for (int cpu = 0; cpu < CPU_SETSIZE && error == 0; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    loops[started].cpu = cpu;
    error = loops[started].start_thread();
    started += error == 0;
  }
  // All run, or none does.
  for (CpuLoop& loop : std::span(loops.begin(), started)) {
    loop.function = error == 0 ? function : nullptr;
    loop.argument = argument;
    loop.go.ring();
  }
  for (CpuLoop& loop : std::span(loops.begin(), started)) {
    pthread_join(loop.thread, nullptr);
    if (error == 0) error = loop.error;
  }
  return error == 0 ? 0 : fail(error);
}

int co_set_policy(int policy) {
  if (policy == CO_POLICY_FIFO) return co_set_custom_policy(nullptr, nullptr);
  if (policy != CO_POLICY_WOKEN_FIRST) {
    return refuse(EINVAL, __func__, "the policy must be CO_POLICY_FIFO or CO_POLICY_WOKEN_FIRST");
  }
  return co_set_custom_policy([](Routine*, bool was_woken, void*) { return was_woken ? 0 : 1; }, nullptr);
}

int co_set_custom_policy(pfn_co_rank_t rank, void* argument) {
  Home* home = Homes::get();
  if (!home) return fail(ENOMEM);
  home->set_policy(rank, argument);
  return 0;
}
