// The limits that the process's control group and its ancestors set.
#pragma once

#include <cstdint>

#include "core/private_fd.h"

namespace coshim::cgroup {

// A limit is very large where there is none.
uint64_t memory_limit();  // or the machine's memory, if that is less

// It follows the group with the least quota, or else the nearest that can have one. That group's file stays
// open, since opening it later would take a number that the program may be counting on.
class CpuQuota {
 public:
  CpuQuota();
  uint64_t cpus() const;

 private:
  PrivateFd file_;
  long period_ = 0;  // where another file has it
  uint64_t of_others_ = UINT64_MAX;
};

}  // namespace coshim::cgroup
