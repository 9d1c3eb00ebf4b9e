#include "shim/io/dispatch.h"

#include "core/loop.h"
#include "shim/io/catch_up.h"

namespace coshim::io {
namespace {

[[gnu::always_inline]] inline long handle(Task& self, const Call& call) {
  switch (call.number) {  // NOLINTBEGIN(bugprone-branch-clone): rows share handlers.
#define HANDLED(name, arguments, blocking, traits, handler, threads) \
  case nr::name:                                                     \
    return handler(self, call);
#include "shim/syscalls/table.inc"
    default:
      return to_kernel(self, call);
  }  // NOLINTEND(bugprone-branch-clone)
}

}  // namespace

[[gnu::noinline]] long to_kernel(Task& self, const Call& call) {
  if (call.number == SYS_sendmsg || call.number == SYS_sendmmsg) share_those_sent(self, call);
  return self.kernel_call(call);
}

long dispatch_blocking(Task& self, const Call& call) {
  if (syscalls::row_of(call.number).blocking != syscalls::kPark) return handle(self, call);
  if (syscalls::has(call.number, syscalls::kCatchesUp)) {
    end_burst(self);
    rule_out_deferring(call.get<int>(0));
    if (call.number == SYS_sendfile) rule_out_deferring(call.get<int>(1));
  }
  return to_kernel(self, call);
}

long dispatch(Task& self, const Call& call) {
  if (self.turn.is_spent()) [[unlikely]] {
    // A turn in which most calls move data may go on, or event loops would be dearer.
    constexpr Nanoseconds kLongestBusyTurn = kMillisecond;
    const bool is_busy = self.turn.has_mostly_moved_data();
    self.turn.renew();
    if (self.loop->has_slot() && !(is_busy && now() - self.loop->turn_began() < kLongestBusyTurn))
      self.yield();
  } else {
    self.turn.count_call();
  }
  return handle(self, call);
}

}  // namespace coshim::io
