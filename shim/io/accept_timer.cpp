#include "shim/io/accept_timer.h"

#include <atomic>
#include <utility>

#include "shim/arch/arch.h"

namespace coshim::io::accept_timer {
namespace {

int timer = -1;
constinit Action displaced;
std::atomic<bool> is_running = false;
std::atomic<bool> is_accepting = false;

void set(Nanoseconds period) {
  is_running = period != 0;
  const itimerspec times = {to_timespec(period), to_timespec(period)};
  raw::call(SYS_timer_settime, timer, 0, &times, nullptr);
}

void on_timer(int, siginfo_t*, void*) {
  if (!is_accepting) set(0);
}

}  // namespace

long open() {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = kSignal;
  if (const long error = raw::call(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer)) return error;
  const Action action = {on_timer, Action::kHasRestorer, coshim_signal_restorer, 0};
  return kernel_action(kSignal, &action, &displaced);
}

void close() {
  if (timer < 0) return;
  raw::call(SYS_timer_delete, std::exchange(timer, -1));
  is_running = false;
  const Action ignore = {reinterpret_cast<Action::Handler>(1)};  // Discards a pending one.
  kernel_action(kSignal, &ignore, nullptr);
  kernel_action(kSignal, &displaced, nullptr);
}

long accept(int listener, sockaddr_storage& peer, socklen_t& size, int flags, Nanoseconds patience) {
  is_accepting = true;
  if (!is_running) set(patience);
  const long result = raw::call(SYS_accept4, listener, &peer, &size, flags);
  is_accepting = false;
  return result;
}

void stop() {
  if (is_running.load(std::memory_order_relaxed)) set(0);
}

}  // namespace coshim::io::accept_timer
