// The limits that the process's control group and its ancestors set.
#pragma once

#include <cstdint>

namespace coshim::cgroup {

// Both are very large where there is no limit.
uint64_t cpu_limit();
uint64_t memory_limit();

}  // namespace coshim::cgroup
