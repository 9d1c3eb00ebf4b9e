#pragma once

#include <linux/limits.h>

namespace coshim {

// Anchors `pattern` at the working directory, since daemons leave theirs before they exit. Returns
// false, and leaves `out` alone, unless the result names a file and expands for every pid.
bool resolve_stats_pattern(const char* pattern, char (&out)[PATH_MAX]);

}  // namespace coshim
