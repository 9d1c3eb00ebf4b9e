#include "core/timer_heap.h"

#include <utility>

namespace coshim {
namespace {

// Both arguments are roots.
Timer* meld(Timer* first, Timer* second) {
  if (!first || !second) return first ? first : second;
  if (second->time < first->time) std::swap(first, second);
  second->previous = first;
  second->sibling = first->child;
  if (first->child) first->child->previous = second;
  first->child = second;
  return first;
}

Timer* take_first(Timer*& siblings) {
  Timer* first = siblings;
  if (first) {
    siblings = std::exchange(first->sibling, nullptr);
    first->previous = nullptr;
  }
  return first;
}

// Melds in pairs, then melds the pairs from last to first, which is what keeps the heap shallow.
Timer* meld_all(Timer* siblings) {
  Timer* pairs = nullptr;
  while (Timer* first = take_first(siblings)) {
    Timer* pair = meld(first, take_first(siblings));
    pair->sibling = std::exchange(pairs, pair);
  }
  Timer* root = nullptr;
  while (Timer* pair = take_first(pairs)) root = meld(root, pair);
  return root;
}

}  // namespace

void TimerHeap::insert(Timer& timer) { root_ = meld(root_, &timer); }

void TimerHeap::remove(Timer& timer) {
  if (&timer == root_) {
    root_ = nullptr;
  } else {
    (timer.previous->child == &timer ? timer.previous->child : timer.previous->sibling) = timer.sibling;
    if (timer.sibling) timer.sibling->previous = timer.previous;
  }
  root_ = meld(root_, meld_all(timer.child));
  timer = {timer.time};
}

}  // namespace coshim
