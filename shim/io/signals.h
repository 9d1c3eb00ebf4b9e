// Signals as the kernel numbers them, and the ones that the runtime has a use for.
#pragma once

#include <bit>
#include <csignal>
#include <cstdint>

#include "asm/syscall.h"

namespace coshim {

using SignalSet = uint64_t;
inline constexpr int kLastSignal = 64;
inline constexpr int kFirstRealTimeSignal = 32;

constexpr SignalSet bit_of(int signal) { return SignalSet{1} << (signal - 1); }
constexpr int lowest_of(SignalSet signals) { return std::countr_zero(signals) + 1; }
constexpr bool is_signal(long number) { return number >= 1 && number <= kLastSignal; }

template <class Visitor>
void for_each_signal(SignalSet signals, Visitor visit) {
  for (; signals != 0; signals &= signals - 1) visit(lowest_of(signals));
}

// glibc keeps these two from programs, and sends them only by tgkill, which never reaches the kernel.
inline constexpr int kCancelSignal = 32;
inline constexpr int kCarrierSignal = kCancelSignal;
// Makes a kernel thread enter the runtime, as kick_process does in Linux.
inline constexpr int kKickSignal = 33;

inline constexpr SignalSet kAllSignals = ~(bit_of(SIGKILL) | bit_of(SIGSTOP));
inline constexpr SignalSet kFaultSignals =
    bit_of(SIGSEGV) | bit_of(SIGBUS) | bit_of(SIGILL) | bit_of(SIGFPE) | bit_of(SIGTRAP) | bit_of(SIGSYS);

// As rt_sigaction has it.
struct Action {
  using Handler = void (*)(int, siginfo_t*, void*);
  static constexpr unsigned long kHasRestorer = 0x04000000;

  Handler handler = nullptr;
  unsigned long flags = 0;
  void (*restorer)() = nullptr;
  SignalSet mask = 0;

  bool is_default() const { return handler == nullptr; }
  bool is_ignore() const { return reinterpret_cast<uintptr_t>(handler) == 1; }
  bool has_handler() const { return !is_default() && !is_ignore(); }
};

// What a signal does to a blocked call that can be restarted.
enum class Interruption : uint8_t { kNone, kRestarts, kFails };

inline Interruption interruption_by(const Action& action) {
  if (!action.has_handler()) return Interruption::kNone;
  return action.flags & SA_RESTART ? Interruption::kRestarts : Interruption::kFails;
}

inline long kernel_action(int signal, const Action* next, Action* previous) {
  return raw::call(SYS_rt_sigaction, signal, next, previous, sizeof(SignalSet));
}

inline SignalSet set_kernel_mask(SignalSet mask) {
  SignalSet before = 0;
  raw::call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
  return before;
}

// Takes one of these from the kernel without waiting. False if none is pending.
inline bool take_from_kernel(SignalSet signals, siginfo_t& info) {
  const timespec at_once{};
  return raw::call(SYS_rt_sigtimedwait, &signals, &info, &at_once, sizeof signals) > 0;
}

// Makes it pending for the calling kernel thread. Only a thread's own id gets past the kernel's check
// against forged senders; as the target of rt_sigqueueinfo, that id stands for the whole process.
inline void give_to_kernel(const siginfo_t& info, bool for_process) {
  const long self = raw::call(SYS_gettid);
  if (for_process) {
    raw::call(SYS_rt_sigqueueinfo, self, info.si_signo, &info);
  } else {
    raw::call(SYS_rt_tgsigqueueinfo, raw::call(SYS_getpid), self, info.si_signo, &info);
  }
}

}  // namespace coshim
