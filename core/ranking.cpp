#include "core/ranking.h"

namespace coshim {

Coroutine& Ranking::choose(const RunQueue& queue) {
  if (!heap_.earliest()) arrivals_ = 0;
  // Those without a place are the latest to have come.
  Coroutine* fresh = nullptr;
  for (Coroutine* each = queue.back(); fresh != queue.front() && !heap_.contains(place_of(*each));) {
    fresh = each;
    each = each->link.previous;
  }
  for (; fresh; fresh = fresh->link.next) {
    Timer& place = place_of(*fresh);
    place.time = (int64_t{rank_of(*fresh)} << 32) + arrivals_++;
    heap_.insert(place);
  }
  return owner_of(*heap_.earliest());
}

void Ranking::forget(Coroutine& coroutine) {
  if (Timer& place = place_of(coroutine); heap_.contains(place)) heap_.remove(place);
}

void Ranking::clear() {
  while (Timer* place = heap_.earliest()) heap_.remove(*place);
}

}  // namespace coshim
