// What the runtime is doing in this process: its settings, its mode and its counters.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/loop.h"
#include "core/message.h"
#include "shim/settings/settings.h"

namespace coshim {

enum class Mode : uint8_t {
  kIdle,     // nothing has started, and a mode still may
  kThreads,  // threads are coroutines
  kOverlap,  // an iterative server's connections are
  kQueue,    // an iterative server's stalled clients wait in a helper process
  kNative,   // the runtime cannot start in this process
};

// docs/inspecting.md says what each counts.
#define COSHIM_COUNTERS(X) \
  X(coroutines_started)    \
  X(coroutines_finished)   \
  X(preemptions)           \
  X(handoffs)              \
  X(contended_locks)       \
  X(trapped_calls)         \
  X(signals_delivered)     \
  X(dedicated_threads)     \
  X(loops)                 \
  X(kernel_threads)        \
  X(kernel_threads_peak)   \
  X(holds)                 \
  X(drains)                \
  X(dry_runs)              \
  X(held_clients)          \
  X(buffered_bytes)

// A loop whose counts go into the statistics. It must last as long as the process.
struct CountedLoop : Loop {
  explicit CountedLoop(Environment& environment);
  CountedLoop* counted_before = nullptr;
};

struct Status {
  std::atomic<Mode> mode = Mode::kIdle;
  pid_t listening_process = 0;  // the last to call listen, as far as this one knows
  bool is_forked_copy = false;
  std::atomic<bool> has_reason = false;
  char reason[256] = {};  // for the first thing that was left to the kernel
  std::atomic<CountedLoop*> last_loop = nullptr;
#define COSHIM_DECLARE(name) std::atomic<uint64_t> name = 0;
  COSHIM_COUNTERS(COSHIM_DECLARE)
#undef COSHIM_DECLARE
  pid_t helpers[32] = {};  // Queueing's. Only they know the number of held clients and buffered bytes.

  // The coroutine is a helper's, so the inspector adds those that are still alive.
  void count_sent_to_helper(std::atomic<uint64_t>& kind) {
    ++kind, ++coroutines_started, ++coroutines_finished;
  }
};

extern Status status;

// Read from the environment at the first call.
const Settings& settings();

// Says what is being left to the kernel and why, unless just that has been said before.
void explain_fallback(const Line& line);
// Replaces what has been said, which is no longer true.
void revise_fallback(const Line& line);
// The same, for a process in which the runtime will never start.
void go_native(const Line& why);

template <class... Parts>
void say_if_verbose(const Parts&... parts) {
  if (settings().verbose) say(parts...);
}

void write_stats();
void reset_status_in_child();

}  // namespace coshim
