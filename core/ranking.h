// An order for a run queue other than that of arrival: the lowest rank first, and equals as they came.
// It is an index over the queue, for a loop that is alone in its environment, so no lock is held while
// a rank is asked for.
#pragma once

#include <cstdint>

#include "core/run_queue.h"
#include "core/timer_heap.h"

namespace coshim {

class Ranking {
 public:
  // The queue must not be empty.
  Coroutine& choose(const RunQueue& queue);
  // For a coroutine that is about to leave the queue.
  void forget(Coroutine& coroutine);
  // Has all ranks asked for again.
  void clear();

 protected:
  ~Ranking() = default;

  // Asked once each time that a coroutine has become ready.
  virtual int32_t rank_of(Coroutine& coroutine) = 0;
  // The heap's nodes are kept by whoever wants a ranking, so that other coroutines stay small.
  virtual Timer& place_of(Coroutine& coroutine) = 0;
  virtual Coroutine& owner_of(Timer& place) = 0;

 private:
  TimerHeap heap_;
  uint32_t arrivals_ = 0;
};

}  // namespace coshim
