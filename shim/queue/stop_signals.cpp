#include "shim/queue/stop_signals.h"

#include <span>

#include "shim/queue/common/kernel.h"

namespace coshim::queue::stop_signals {
namespace {

constexpr SignalSet kAll =
    bit_of(SIGTERM) | bit_of(SIGINT) | bit_of(SIGQUIT) | bit_of(SIGHUP) | bit_of(SIGUSR1) | bit_of(SIGUSR2);

constinit siginfo_t kept[std::popcount(kAll)] = {};

}  // namespace

// One that is blocked is for a signalfd or the like. One that would kill now may not while a client is
// served.
SignalSet pending(SignalSet blocked) {
  SignalSet signals = 0;
  // Another thread would take the signal instead.
  if (status.mode == Mode::kQueue) raw::call(SYS_rt_sigpending, &signals, sizeof signals);
  signals &= kAll;
  for_each_signal(signals & ~blocked, [&](int signal) {
    Action action;
    if (kernel_action(signal, nullptr, &action) != 0 || action.is_ignore()) signals &= ~bit_of(signal);
  });
  return signals;
}

void keep(SignalSet signals) {
  while (kept_count < std::size(kept) && take_from_kernel(signals, kept[kept_count])) ++kept_count;
}

Interruption deliver() {
  if (!are_kept()) return Interruption::kNone;
  const kernel::SignalBlock block;
  for (const siginfo_t& info : std::span(kept, std::exchange(kept_count, 0))) give_to_kernel(info, true);
  return block.pending();
}

}  // namespace coshim::queue::stop_signals
