#include "shim/io/interests.h"

#include <memory>

#include "core/memory.h"

namespace coshim::io {

// A shared stack moves while its owner waits, so it cannot hold them.
Interests::Interests(Task& self, size_t most)
    : self_(self),
      all_(static_cast<Interest*>(
          most <= kFew && !self.context.shared_stack() ? few_ : allocate(most * sizeof(Interest)))),
      most_(most) {}

Interests::~Interests() {
  std::destroy_n(all_, count_);
  if (is_on_heap()) release(all_, most_ * sizeof(Interest));
}

bool Interests::add(int fd, uint32_t events) {
  if (!all_) return false;
  DescriptorRef descriptor = DescriptorTable::learn(fd);
  // Some files under /proc report an event to one poll only, which must not be the poller's.
  if (!descriptor || (descriptor->kind == Kind::kOther && self_.can_block_alone())) {
    is_watchable_ = false;
  } else {
    new (&all_[count_++]) Interest{{}, std::move(descriptor), fd, events};
  }
  return true;
}

bool Interests::note_edges() {
  bool drained = count_ != 0 && is_watchable_;
  for (Interest& interest : all()) {
    interest.seen = interest.descriptor->channel.edges();
    drained &= !(interest.events & Channel::kWritable) && interest.descriptor->is_drained(interest.seen);
  }
  return drained;
}

bool Interests::join() {
  if (!is_watchable_) return false;
  for (Interest& interest : all()) {
    const uint32_t events = interest.events & ~Channel::kOneAtATime;
    if (watch(self_, *interest.descriptor, events | EPOLLIN) != 0) return false;
  }
  self_.arm();
  for (Interest& each : all()) each.descriptor->channel.join(self_, each.waiter, each.events, each.seen);
  return true;
}

void Interests::leave() {
  has_waited_ = true;
  for (Interest& each : all()) each.descriptor->channel.leave(each.waiter);
}

// poll may report what was true at any moment of the call, and must not miss what was true before it.
bool Interests::edges_tell_all(Nanoseconds began) {
  const Channel& first = all_[0].descriptor->channel;
  if (count_ > 1 && !self_.environment().poller().has_reported_all_until(first, began)) return false;
  for (Interest& each : all()) {
    if (each.descriptor->channel.set() != first.set()) return false;
    each.is_readable = !each.descriptor->is_drained(each.descriptor->channel.edges());
    if (!each.descriptor->is_open() || (each.is_readable && !each.descriptor->became_readable_after(began)))
      return false;
  }
  return true;
}

}  // namespace coshim::io
