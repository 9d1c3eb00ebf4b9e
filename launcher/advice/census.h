// census.h: follows a server's processes as they come and go. The kernel adds a child's CPU time to its
// parent's account only if the parent waits for it. Otherwise, as when SIGCHLD is ignored, all that is left
// of it is what we saw.
#pragma once

#include <map>

#include "launcher/inspect/proc.h"

namespace coshim::advice {

class Census {
 public:
  // Parents come before their children.
  explicit Census(const std::vector<inspect::ProcStat>& first);

  // Returns the seconds until another look is due, for those who would see short-lived processes.
  double look();

  // Over their whole lives, as of the last look. It is too low if any process was unaccounted for.
  double cpu_seconds() const;
  // How many were seen, and then ended with nobody to wait for them.
  size_t unaccounted() const { return unaccounted_; }

 private:
  struct Member {
    inspect::ProcStat stat;
    double cpu_seconds;
    int64_t faults_of_siblings;  // in its parent's account, to which its own are yet to be added
  };

  bool update(pid_t pid);
  bool was_waited_for(const Member& member) const;

  std::map<pid_t, Member> members_;
  std::vector<pid_t> listed_;
  size_t unaccounted_ = 0;
  double unaccounted_seconds_ = 0;
};

}  // namespace coshim::advice
