// Natively a server would not be idle while a held client is sending its request: it would be reading that.
// So a signal to stop or reload is kept back, the program gets the client at once, and the signal comes when
// the program waits for the rest. From then on the run is a native one.
#pragma once

#include "shim/io/signals.h"

namespace coshim::queue::stop_signals {

inline constinit size_t kept_count = 0;

// Those that are pending and that the program would act on. `blocked` are those that it blocks itself.
SignalSet pending(SignalSet blocked);
// They are taken from the kernel and not left blocked, since the mask is the program's to change.
void keep(SignalSet signals);
inline bool are_kept() { return kept_count != 0; }
// Returns what they do to a blocked call.
Interruption deliver();

}  // namespace coshim::queue::stop_signals
