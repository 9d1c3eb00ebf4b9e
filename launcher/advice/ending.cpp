#include "launcher/advice/ending.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "launcher/inspect/proc.h"

namespace coshim::advice {
namespace {

// From linux/pidfd.h, which is older on many machines.
struct PidfdInfo {
  uint64_t mask, cgroup;
  uint32_t ids[11];
  int32_t exit_status;
};
constexpr uint64_t kInfoExit = 1 << 3;
constexpr unsigned long kGetInfo = _IOWR(0xff, 11, PidfdInfo);

constexpr int kSpareDescriptors = 32;

}  // namespace

Ending::Ending(pid_t pid) : pid_(pid), pidfd_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))) {
  // A server may have more processes than we may have descriptors.
  if (pidfd_ >= sysconf(_SC_OPEN_MAX) - kSpareDescriptors) close(std::exchange(pidfd_, -1));
}

Ending::~Ending() {
  if (pidfd_ >= 0) close(pidfd_);
}

std::optional<int> Ending::status() const {
  if (const auto stat = inspect::read_stat(inspect::proc_path(pid_, "stat")); stat && stat->has_ended())
    return stat->exit_status;
  PidfdInfo info = {kInfoExit, 0, {}, 0};
  if (ioctl(pidfd_, kGetInfo, &info) != 0 || (info.mask & kInfoExit) == 0) return std::nullopt;
  return info.exit_status;
}

}  // namespace coshim::advice
