// options.h: the one table of options. Each is a flag of the launcher and a variable of the preload.
#pragma once

namespace coshim {

enum class OptionId { kLoops, kPin, kOverlap, kStats, kLog, kVerbose, kChildren };

// Text is held in arrays, as pointers would cost every preloaded program a relocation each.
struct Option {
  OptionId id;
  char flag[12];  // without the dashes
  char variable[20];
  char value_name[8];  // empty for a switch, which is --FLAG or --no-FLAG
  char allowed[96];    // completes "expected ..."
  char help[112];

  constexpr bool is_switch() const { return value_name[0] == '\0'; }
};

inline constexpr unsigned kMaxLoops = 1024;

inline constexpr Option kOptions[] = {
    {OptionId::kLoops, "loops", "COSHIM_LOOPS", "N", "auto, or a number from 1 to 1024",
     "Run at most N event loops (default: auto, one per usable CPU)"},
    {OptionId::kPin, "pin", "COSHIM_PIN", "", "yes or no", "Keep each loop on one CPU (default: no)"},
    {OptionId::kOverlap, "overlap", "COSHIM_OVERLAP", "WHEN", "auto, always or never",
     "Overlap an iterative server's connections: auto (when proved safe, else queue them), always or never"},
    {OptionId::kStats, "stats", "COSHIM_STATS", "PATH",
     "a file's path of under 4096 bytes once absolute, with % only in %p (the pid) and %%",
     "Write counters to PATH at exit; %p is the pid and %% a percent sign"},
    {OptionId::kLog, "log", "COSHIM_LOG", "PATH",
     "syslog, or a file's path of under 4096 bytes once absolute, with % only in %p (the pid) and %%",
     "Append coshim's messages to PATH, or send them to syslog if PATH is that word (default: stderr)"},
    {OptionId::kVerbose, "verbose", "COSHIM_VERBOSE", "", "yes or no",
     "Say what coshim decides (default: no)"},
    {OptionId::kChildren, "children", "COSHIM_CHILDREN", "", "yes or no",
     "Shim the programs that the program starts, too (default: yes)"},
};

}  // namespace coshim
