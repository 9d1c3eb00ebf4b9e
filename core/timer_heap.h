// An intrusive pairing heap. Most timeouts are cancelled soon after they are set, and for those both
// steps take constant time; nothing is allocated, so setting a timer cannot fail.
#pragma once

#include "core/clock.h"

namespace coshim {

struct Timer {
  Nanoseconds time = 0;
  Timer* child = nullptr;
  Timer* sibling = nullptr;
  Timer* previous = nullptr;  // the sibling before, or the parent of a first child
};

class TimerHeap {
 public:
  Timer* earliest() const { return root_; }
  bool contains(const Timer& timer) const { return timer.previous != nullptr || &timer == root_; }
  void insert(Timer& timer);
  void remove(Timer& timer);

 private:
  Timer* root_ = nullptr;
};

}  // namespace coshim
