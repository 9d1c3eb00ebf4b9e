// Learns which system calls have been sleeping lately, as reads do once the data outgrows the page
// cache. Such a call gives up its loop beforehand; waiting for the monitor to notice would put
// every short disk wait in single file.
#pragma once

#include "core/clock.h"

namespace coshim::threads {

// Whether a worker that stays in this call is more likely to be waiting for a CPU than asleep.
bool hardly_ever_sleeps(long number);

bool is_expected_to_sleep(long number);

// The monitor has found a worker in this call. It may only be waiting for a CPU, so it takes two such
// findings for the next calls to be handed off.
void note_long_sleep(long number);

// Lives across one call.
class CallObserver {
 public:
  // Reading the clock would be a tenth of a quick call's cost, so one that is trusted is only sampled.
  CallObserver(long number, bool enabled, uint32_t& random);
  CallObserver(const CallObserver&) = delete;
  ~CallObserver() {
    if (number_ >= 0) record();
  }

  bool expects_sleep() const;

 private:
  void record() const;

  long number_ = -1;
  int score_ = 0;
  long sleeps_before_ = 0;
  Nanoseconds began_ = 0;
};

}  // namespace coshim::threads
