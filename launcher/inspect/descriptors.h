// descriptors.h: what another process's descriptors lead to.
#pragma once

#include <unordered_map>

#include "launcher/inspect/process.h"
#include "launcher/inspect/report.h"

namespace coshim::inspect {

// Goes by the tables in /proc. Borrowing a socket to ask it would move it to our network cgroup.
class Descriptors {
 public:
  explicit Descriptors(const Process& process) : process_(process) {}
  Descriptor describe(int number);

 private:
  void read_table(const std::string& table);

  const Process& process_;
  std::vector<std::string> unread_tables_ = {"udp6", "udp", "unix", "tcp6", "tcp"};
  std::unordered_map<ino_t, Descriptor> sockets_;
};

}  // namespace coshim::inspect
