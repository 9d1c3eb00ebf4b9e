// Learns which system calls have been sleeping lately, as reads do once the data outgrows the page
// cache. Such a call gives up its loop beforehand; waiting for the monitor to notice would put
// every short disk wait in single file.
//
// A call is known by its number. Once it has slept on a descriptor it has a history there too, which quick
// calls on other descriptors do not erase.
#pragma once

#include "core/clock.h"
#include "shim/syscalls/call.h"

namespace coshim::threads {

// Whether a worker that stays in this call is more likely to be waiting for a CPU than asleep.
bool hardly_ever_sleeps(long number);

bool is_expected_to_sleep(const Call& call);

// The monitor has found a worker in this call. It may only be waiting for a CPU, so it takes two such
// findings for the next calls to be handed off.
void note_long_sleep(const Call& call);

// Lives across one call.
class CallObserver {
 public:
  // Reading the clock would be a tenth of a quick call's cost, so one that is trusted is only sampled.
  CallObserver(const Call& call, bool enabled, uint32_t& random);
  CallObserver(const CallObserver&) = delete;
  ~CallObserver() {
    if (call_) record();
  }

  bool expects_sleep() const;

 private:
  void record() const;

  const Call* call_ = nullptr;
  int score_ = 0;
  long sleeps_before_ = 0;
  Nanoseconds began_ = 0;
};

}  // namespace coshim::threads
