// Learns which system calls have been sleeping lately, as reads do once the data outgrows the page
// cache. Such a call gives up its loop beforehand; waiting for the monitor to notice would put
// every short disk wait in single file.
#pragma once

#include "core/clock.h"

namespace coshim::threads {

// Whether a worker that stays in this call is more likely to be waiting for a CPU than asleep.
bool hardly_ever_sleeps(long number);

// Lives across one call.
class CallObserver {
 public:
  CallObserver(long number, bool enabled);
  CallObserver(const CallObserver&) = delete;
  ~CallObserver();

  bool expects_sleep() const;
  static void note_sleep(long number);

 private:
  long number_;
  int score_ = 0;
  long sleeps_before_ = 0;
  Nanoseconds began_ = 0;
};

}  // namespace coshim::threads
