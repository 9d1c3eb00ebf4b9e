// proc.h: what /proc tells anyone about a process. A process that has gone gives nothing, and no error.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <vector>

namespace coshim::inspect {

// Of a process or of one kernel thread: see proc_pid_stat(5).
struct ProcStat {
  pid_t id = 0;
  std::string name;
  char state = 0;
  pid_t parent = 0;
  pid_t session = 0;
  double user_seconds = 0;
  double system_seconds = 0;
  double children_seconds = 0;  // these three are of those that it has waited for
  double children_system_seconds = 0;
  int64_t children_faults = 0;
  int threads = 0;
  double started = 0;  // on CLOCK_BOOTTIME
  int exit_signal = 0;
  int exit_status = 0;  // as wait(2) will give it

  // The first thread stays, as a zombie, until all have ended.
  int live_threads() const { return std::max(threads - (state == 'Z' || state == 'X'), 0); }
  bool has_ended() const { return live_threads() == 0; }
};

std::string proc_path(pid_t pid, const std::string& entry);
// Leaves the cause of a failure in errno, and 0 otherwise.
std::string read_file(const std::string& path);
// The same for an entry about a process's memory or files, which its first thread lacks once it has ended.
std::string read_live_entry(pid_t pid, const std::string& entry);
// The numbers among the names in a folder.
std::vector<int> numbered_entries(const std::string& folder);
// The last number on the line that starts with `key`, or 0.
int64_t number_in_status(const std::string& status, const std::string& key);

std::optional<ProcStat> read_stat(const std::string& path);
std::vector<ProcStat> all_processes();
// Parents come before their children, and the root is left out.
std::vector<ProcStat> descendants_of(pid_t root);
// Of all its threads, past and present, and more exact than ProcStat's.
double cpu_seconds_of(pid_t pid);

std::vector<std::string> split(std::string_view text, char separator);
int64_t nanoseconds_on(clockid_t clock);
inline double seconds_on(clockid_t clock) { return double(nanoseconds_on(clock)) / 1e9; }
timespec to_timespec(double seconds);
void sleep_for(double seconds);

}  // namespace coshim::inspect
