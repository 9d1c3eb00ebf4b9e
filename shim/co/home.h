// What the library keeps for one thread: its environment, its coroutines, and which of them is running.
#pragma once

#include <cerrno>
#include <cstddef>

#include "core/ranking.h"
#include "core/thread_environment.h"
#include "shim/co/routine.h"
#include "shim/co/stacks.h"

struct stCoEpoll_t final : coshim::ThreadEnvironment, private coshim::Ranking {
  using Routine = coshim::co::Routine;
  using State = coshim::co::State;

  stCoEpoll_t();
  ~stCoEpoll_t();

  bool owns(const Routine& routine) const {
    return &routine.environment() == &environment && routine.state != State::kOrphaned;
  }
  bool is_on_main() const { return current == &main; }
  // Whether the loop can never run anything again. Only another coroutine can end a join.
  bool is_spent() const { return waiting == joining && (joining == 0 || loop.queued() == 0); }

  // Null, with errno set, on failure.
  Routine* make(const stCoRoutineAttr_t* attributes, pfn_co_routine_t function, void* argument);
  void spawn(Routine& routine);
  // Runs a suspended coroutine.
  void resume(Routine& routine) {
    routine.is_on_loop = false;
    Routine& caller = enter(routine, routine.has_hooks);
    routine.resume(caller.context, after_resume, &routine, &caller);
  }
  // Runs a waiting one now.
  void resume_early(Routine& routine);
  // Takes it out of whatever it waits in, so that its frames can be dropped.
  void abandon(Routine& routine);
  void release(Routine& routine);

  // Gets ready for waiting. Returns 0 or -errno.
  long prepare() {
    if (has_forked_) [[unlikely]]
      restart_calls();
    return open();
  }
  void note_fork();
  // Runs the coroutines that are ready, after sleeping for at most so long if there is none.
  // Returns 0 or -errno.
  long run_round(int timeout_ms);
  // Has the descriptors of its call confirmed if that lasts. See records.h.
  void note_call(Routine& routine) {
    routine.sweeps_seen = 0;
    if (!routine.caller_link.is_linked()) callers_.push_back(routine);
  }
  void set_policy(pfn_co_rank_t rank, void* argument);

  Routine main{environment};
  Routine* current = &main;
  size_t waiting = 0;       // coroutines in that state
  size_t joining = 0;       // those of them that are in co_join
  bool is_looping = false;  // the main coroutine is in co_eventloop, co_run or co_join
  coshim::Turn turn;
  uint64_t usual_signal_mask = 0;

 private:
  // The resumer changes all per-coroutine state, both ways, so yielding and parking are bare switches.
  Routine& enter(Routine& routine, bool with_hooks) {
    Routine& caller = *std::exchange(current, &routine);
    coshim::hooked_task = with_hooks ? &routine : nullptr;
    swap_thread_state(caller, routine);
    routine.state = State::kRunning;
    return caller;
  }
  void come_back(Routine& routine, Routine& caller) {
    current = &caller;
    caller.update_hooks();
    swap_thread_state(routine, caller);
    if (routine.state != State::kSuspended) settle(routine);
  }
  void swap_thread_state(Routine& from, const Routine& to) {
    from.exceptions = std::exchange(exceptions_, to.exceptions);
    from.error_number = std::exchange(error_number_, to.error_number);
  }
  static void after_resume(void* routine, void* caller);

  void settle(Routine& routine);
  void take_turn(Routine& routine);
  void strip(Routine& routine);
  void sweep();
  void restart_calls();

  int32_t rank_of(coshim::Coroutine& coroutine) override;
  coshim::Timer& place_of(coshim::Coroutine& coroutine) override { return static_cast<Routine&>(coroutine); }
  coshim::Coroutine& owner_of(coshim::Timer& place) override { return static_cast<Routine&>(place); }

  int& error_number_ = errno;
  coshim::co::Exceptions& exceptions_;
  bool has_forked_ = false;
  coshim::List<Routine, &Routine::member_link> members_;
  coshim::List<Routine, &Routine::caller_link> callers_;  // those that have made a call of late
  coshim::Nanoseconds next_sweep_ = 0;
  pfn_co_rank_t rank_ = nullptr;
  void* rank_argument_ = nullptr;
  coshim::co::StackCache stacks_;
};

namespace coshim::co {

using Home = stCoEpoll_t;
using Homes = PerThread<Home>;

// The running coroutine, or null on the main one.
inline Routine* running() {
  const Home* home = Homes::peek();
  return home && !home->is_on_main() ? home->current : nullptr;
}

// Whether the calling thread may do `call` to this coroutine, which is not running. If not, it is told why.
bool may_control(const Routine* routine, const char* call);

}  // namespace coshim::co
