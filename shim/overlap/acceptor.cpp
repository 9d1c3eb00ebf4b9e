#include "shim/overlap/acceptor.h"

#include <poll.h>

#include "core/environment.h"
#include "shim/io/readiness.h"

namespace coshim::overlap {
namespace {

// A timer that is due before the next tick costs more to set, so only servers that lose races get one.
constexpr Nanoseconds kShortPatience = 200 * kMicrosecond;

}  // namespace

long Acceptor::open() {
  descriptor_ = io::DescriptorTable::learn(listener);
  if (!descriptor_) return -ENOMEM;
  if (const long error = descriptor_->watch(environment().poller(), Channel::kReadable)) return error;
  return io::accept_timer::open();
}

void Acceptor::watch() {
  if (std::exchange(is_watching_, true)) return;
  arm();
  descriptor_->channel.join(*this, waiter_, Channel::kReadable,
                            may_have_client_ ? descriptor_->channel.edges() - 1 : seen_);
}

void Acceptor::note_picked() {
  is_watching_ = false;
  may_have_client_ = true;
}

bool Acceptor::has_client() {
  const bool has_new_edge =
      std::exchange(seen_, descriptor_->channel.edges()) != descriptor_->channel.edges();
  // A listener that has never lost a race is believed without a poll. The timer covers the first loss.
  if (has_new_edge && was_empty_ && patience_ != kShortPatience) {
    was_empty_ = false;
    return true;
  }
  may_have_client_ = io::events_of(listener, POLLIN) != 0;
  was_empty_ = !may_have_client_;
  return may_have_client_;
}

long Acceptor::take_client(int flags) {
  peer_size = sizeof peer;
  const long result = io::accept_timer::accept(listener, peer, peer_size, flags, patience_);
  if (result == -EINTR) patience_ = kShortPatience;
  if (patience_ == kShortPatience) stop_timer();
  return result;
}

}  // namespace coshim::overlap
