#include "shim/overlap/processes.h"

#include <linux/sched.h>
#include <sys/wait.h>

#include "shim/overlap/calls.h"
#include "shim/overlap/server.h"
#include "shim/overlap/streams.h"
#include "shim/syscalls/table.h"

namespace coshim::overlap {
namespace {

bool has_vfork_child_called = false;

void close_other_connections(const Connection& self) {
  for (const Connection* other = connections.front(); other; other = other->live_link.next) {
    if (other != &self) descriptors::close_all(*other);
  }
}

}  // namespace

bool is_in_vfork_child() { return vforking_parent != 0 && raw::call(SYS_getpid) != vforking_parent; }

bool settle_vfork(const Connection& self) {
  const bool is_child = is_in_vfork_child();
  if (!std::exchange(has_vfork_child_called, is_child) && is_child) close_other_connections(self);
  if (!is_child) vforking_parent = 0;
  return !is_child;
}

long sys_clone(Connection& self, const Call& call) {
  uint64_t flags = call.number == nr::vfork ? CLONE_VM | CLONE_VFORK : 0;
  if (call.number == SYS_clone) flags = call.arguments[0];
  if (call.number == SYS_clone3 && !copy_in(flags, call.get<void*>(0))) return -kDeclined;
  const bool has_stack = call.number == SYS_clone3 || (call.number == SYS_clone && call.arguments[1] != 0);
  const bool is_vfork = (flags & CLONE_VM) && (flags & CLONE_VFORK);
  io::Descriptor::share_all();
  if ((flags & CLONE_FILES) || (!is_vfork && (has_stack || (flags & CLONE_VM)))) {
    server->drain();  // A thread, or something like one.
    return -kDeclined;
  }
  ++self.children;
  if (is_vfork) {
    vforking_parent = raw::call(SYS_getpid);
    return -kDeclined;
  }
  const long pid = call.make();
  if (pid != 0) return pid;
  streams::detach([&](const Connection* owner, FILE&) { return owner != &self; });
  close_other_connections(self);
  server->stop();
  reset_status_in_child();
  return 0;
}

long sys_wait4(Connection& self, const Call& call) {
  const long pid = self.kernel_call(call);
  if (pid > 0 && self.children > 0) --self.children;
  return pid;
}

// Children also vanish when SIGCHLD is ignored, or through waitid.
bool has_children(Connection& self) {
  siginfo_t info;
  if (raw::call(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == -ECHILD) self.children = 0;
  return self.children != 0;
}

}  // namespace coshim::overlap
