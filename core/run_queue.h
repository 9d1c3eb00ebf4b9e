// Coroutines that are ready to run, and about how long they will take.
#pragma once

#include <atomic>

#include "core/coroutine.h"
#include "core/list.h"

namespace coshim {

// Changing it needs its owner's lock. Its size can be read without, as a hint.
class RunQueue {
 public:
  size_t size() const { return size_.load(std::memory_order_relaxed); }
  bool empty() const { return size() == 0; }
  Nanoseconds work() const { return work_; }
  Coroutine* front() const { return coroutines_.front(); }
  Coroutine* back() const { return coroutines_.back(); }

  void push(Coroutine& coroutine) {
    coroutines_.push_back(coroutine);
    size_.store(size() + 1, std::memory_order_relaxed);
    work_ += coroutine.queued_work_ = coroutine.usual_turn();
  }

  void remove(Coroutine& coroutine) {
    coroutines_.remove(coroutine);
    size_.store(size() - 1, std::memory_order_relaxed);
    work_ -= coroutine.queued_work_;
  }

  Coroutine* pop() {
    Coroutine* coroutine = front();
    if (coroutine) remove(*coroutine);
    return coroutine;
  }

 private:
  List<Coroutine> coroutines_;
  std::atomic<size_t> size_ = 0;
  Nanoseconds work_ = 0;
};

}  // namespace coshim
