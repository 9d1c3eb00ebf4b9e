// A seccomp filter that the process has inherited. The program obeys it, but the runtime makes other calls.
// A filter cannot be read, so those are tried in a child that may die.
#pragma once

#include <cstdint>

namespace coshim {

enum class Need : uint8_t { kThreads = 1, kIterativeServer = 2, kSyslog = 4 };

// Whether there is any filter, inherited or not.
bool is_under_filter();

// Starts a kernel thread just as the runtime would, since a filter may look at the flags. False on failure.
using ThreadStarter = bool();

// Why the calls for this need cannot be made, or null. The text lasts until the next call for the same need.
const char* find_obstacle_in_filter(Need need, ThreadStarter* start_thread = nullptr);

}  // namespace coshim
