// ending.h: how a process that is not our child ends, which tells a worker that retires from one that
// crashes.
#pragma once

#include <sys/types.h>

#include <optional>

namespace coshim::advice {

class Ending {
 public:
  // While it lives.
  explicit Ending(pid_t pid);
  Ending(const Ending&) = delete;
  ~Ending();

  // As wait(2) gives it, once the process has ended. Before Linux 6.15, only until its parent has waited.
  std::optional<int> status() const;

 private:
  pid_t pid_;
  int pidfd_;
};

}  // namespace coshim::advice
