#include "shim/co/home.h"

#include <cxxabi.h>

using namespace coshim;
using namespace coshim::co;

namespace {

constexpr int kSweepMilliseconds = 250;

}  // namespace

bool co::may_control(const Routine* routine, const char* call) {
  const Home* home = Homes::peek();
  if (!routine) return !refuse(EINVAL, call, "the coroutine is null");
  if (!home || !home->owns(*routine)) return !refuse(EPERM, call, "the coroutine belongs to another thread");
  return routine->state != State::kRunning || !refuse(EDEADLK, call, "the coroutine is running");
}

stCoEpoll_t::stCoEpoll_t() : exceptions_(*reinterpret_cast<Exceptions*>(abi::__cxa_get_globals())) {
  main.state = State::kRunning;
  usual_signal_mask = signal_mask();
}

stCoEpoll_t::~stCoEpoll_t() {
  // The thread may have ended inside a coroutine.
  current = &main;
  hooked_task = nullptr;
  members_.visit([&](Routine& routine) {
    abandon(routine);
    return true;
  });
  while (Routine* routine = members_.front()) {
    strip(*routine);
    routine->state = State::kOrphaned;
    if (routine->is_detached) destroy(routine);
  }
}

Routine* stCoEpoll_t::make(const stCoRoutineAttr_t* attributes, pfn_co_routine_t function, void* argument) {
  const int error = std::exchange(error_number_, ENOMEM);
  Routine* routine = create<Routine>(environment);
  if (!routine) return nullptr;
  if (stShareStack_t* set = attributes ? attributes->share_stack : nullptr) {
    routine->shared = {set, set->take(this)};
    routine->is_on_shared_stack = routine->shared.stack != nullptr;
    if (!routine->is_on_shared_stack) {
      destroy(routine);
      refuse(EPERM, "co_create", "another thread has coroutines on the shared stacks");
      return nullptr;
    }
  } else if (!(routine->stack = stacks_.take(attributes ? attributes->stack_size : 0))) {
    destroy(routine);
    return nullptr;
  }
  routine->function = function;
  routine->argument = argument;
  routine->loop = &loop;
  members_.push_back(*routine);
  if (!routine->rewind()) {
    release(*routine);
    return nullptr;
  }
  error_number_ = error;
  return routine;
}

void stCoEpoll_t::spawn(Routine& routine) {
  routine.state = State::kWaiting;
  ++waiting;
  environment.schedule(routine, &loop);
}

void stCoEpoll_t::after_resume(void* routine, void* caller) {
  Homes::peek()->come_back(*static_cast<Routine*>(routine), *static_cast<Routine*>(caller));
}

void stCoEpoll_t::settle(Routine& routine) {
  if (routine.state == State::kRunning) {
    routine.state = State::kWaiting;
    ++waiting;
  } else {
    routine.context.discard();
    if (routine.joiner) routine.joiner->wake(Wake::kEvent, &loop);
    if (routine.is_detached) release(routine);
  }
}

void stCoEpoll_t::take_turn(Routine& routine) {
  --waiting;
  routine.is_on_loop = true;
  turn.renew();
  loop.begin_turn(routine);
  Routine& caller = enter(routine, false);
  loop.enter(routine, caller.context);
  loop.end_turn(routine);
  Loop::release(routine);
  come_back(routine, caller);
}

void stCoEpoll_t::resume_early(Routine& routine) {
  if (routine.is_waiting()) {
    routine.was_resumed_early = true;
    routine.interrupt(&loop);
  }
  loop.withdraw(routine);
  --waiting;
  routine.is_on_loop = false;
  Routine& caller = enter(routine, false);
  routine.resume(caller.context);
  come_back(routine, caller);
}

void stCoEpoll_t::abandon(Routine& routine) {
  if (routine.state != State::kWaiting) return;
  if (routine.is_in_library) {
    routine.is_abandoned = routine.is_restarting = true;
    while (routine.state == State::kWaiting) resume_early(routine);
  } else {
    loop.withdraw(routine);
    --waiting;
    routine.state = State::kSuspended;
  }
}

void stCoEpoll_t::strip(Routine& routine) {
  routine.context.discard();
  if (routine.is_on_shared_stack) {
    routine.shared.set->give_back();
  } else {
    stacks_.give_back(routine.stack);
  }
  routine.free_specifics();
  if (routine.caller_link.is_linked()) callers_.remove(routine);
  members_.remove(routine);
}

void stCoEpoll_t::release(Routine& routine) {
  abandon(routine);
  strip(routine);
  destroy(&routine);
}

void stCoEpoll_t::note_fork() {
  note_closed();
  has_forked_ = true;
}

// They wait on the parent's records and epoll set, so they must begin again.
void stCoEpoll_t::restart_calls() {
  has_forked_ = false;
  members_.visit([&](Routine& routine) {
    if (routine.waits_on_descriptors()) {
      routine.is_restarting = true;
      routine.interrupt(&loop);
    }
    return true;
  });
}

void stCoEpoll_t::sweep() {
  next_sweep_ = loop.turn_began() + kSweepMilliseconds * kMillisecond;
  callers_.visit([&](Routine& routine) {
    if (routine.waits_on_descriptors() && routine.sweeps_seen++ == 0) return true;
    if (routine.waits_on_descriptors()) routine.interrupt(&loop);
    callers_.remove(routine);
    return true;
  });
}

long stCoEpoll_t::run_round(int timeout_ms) {
  if (const long error = prepare()) return error;
  if (!callers_.empty()) {
    if (loop.turn_began() >= next_sweep_) sweep();
    if (timeout_ms < 0) timeout_ms = kSweepMilliseconds;
  }
  Coroutine* next = loop.next(timeout_ms);
  for (size_t left = loop.queued(); next; next = left-- != 0 && !has_forked_ ? loop.next(0) : nullptr) {
    take_turn(static_cast<Routine&>(*next));
  }
  return 0;
}

void stCoEpoll_t::set_policy(pfn_co_rank_t rank, void* argument) {
  rank_ = rank;
  rank_argument_ = argument;
  loop.set_ranking(rank ? this : nullptr);
}

int32_t stCoEpoll_t::rank_of(Coroutine& coroutine) {
  const bool was_woken = coroutine.wait_reason() != WaitReason::kNone;
  return rank_(static_cast<Routine*>(&coroutine), was_woken, rank_argument_);
}
