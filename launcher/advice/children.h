// children.h: the processes that we start. We adopt their orphans, so that even a daemon's stay in sight, and
// none outlives us.
#pragma once

#include <csignal>
#include <cstdio>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>

#include "launcher/inspect/proc.h"

namespace coshim::advice {

using inspect::ProcStat;

// We have been told to stop.
struct Interrupted : std::runtime_error {
  explicit Interrupted(int number) : std::runtime_error("interrupted"), signal(number) {}
  int signal;
};

// A command in a session of its own, with its output kept in a file.
struct Job {
  pid_t pid = 0;
  std::shared_ptr<FILE> file;

  std::string output() const;
};

// Returns in a new process, in a session of its own. The caller's stays only to pass on signals and the exit
// status, so that even if that gets SIGKILL, one is left to clean up.
void continue_behind_proxy();

class Children {
 public:
  Children();
  Children(const Children&) = delete;
  ~Children();

  Job start(std::vector<std::string> command, const std::map<std::string, std::string>& variables = {});
  // Ends early when a child does. Throws Interrupted.
  void wait(double seconds);
  // As wait(2) gives it, once the job's first process has ended.
  std::optional<int> status_of(const Job& job) const;

  // These two leave out the session of `other`.
  std::vector<ProcStat> processes(const Job& other = {}) const;
  double cpu_seconds(const Job& other = {}) const;

  // With SIGTERM, and after a while with SIGKILL.
  void stop_all();

 private:
  int await_signal(double seconds);

  sigset_t awaited_{}, usual_mask_{};
  std::set<pid_t> inherited_;  // from the shell that became us
  std::map<pid_t, std::optional<int>> statuses_;
  std::map<pid_t, double> reaped_seconds_;  // by session
};

}  // namespace coshim::advice
