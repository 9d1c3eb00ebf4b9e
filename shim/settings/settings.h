// settings.h: the options' values. Nothing here allocates or changes errno.
#pragma once

#include <linux/limits.h>
#include <sys/types.h>

#include "shim/settings/options.h"

namespace coshim {

enum class Overlap { kAuto, kAlways, kNever };

struct Settings {
  unsigned loops = 0;  // 0 is auto, else up to kMaxLoops
  bool pin = false;
  Overlap overlap = Overlap::kAuto;
  char stats[PATH_MAX] = {};  // empty for none, else an absolute pattern for expand_stats_path
  char log[PATH_MAX] = {};    // the same, or "syslog"
  bool verbose = false;
  bool children = true;  // when false, the preload takes itself out of LD_PRELOAD at load
};

// Sets one option from text as people type it; blank text gives the default. Returns false, and
// changes nothing, if the text is not allowed.
bool parse_option(OptionId id, const char* text, Settings& settings);

// `value` is shortened and safe to print on a terminal. `allowed` completes "expected ...".
using BadValueHandler = void (*)(const char* variable, const char* value, const char* allowed);

// Applies the COSHIM_* variables that are set. A bad one is reported and leaves its setting alone.
// A setuid program gets none of them, as its caller could aim COSHIM_STATS at any file.
void read_settings(Settings& settings, BadValueHandler report);

// Replaces %p and %%. Returns false, with `out` empty, on any other % or if the result is too long.
bool expand_stats_path(const char* pattern, pid_t pid, char (&out)[PATH_MAX]);
// Anchors `pattern` at the working directory, since daemons leave theirs before they exit. Returns
// false, and leaves `out` alone, unless the result names a file and expands for every pid.
bool resolve_stats_pattern(const char* pattern, char (&out)[PATH_MAX]);

}  // namespace coshim
