#include "shim/overlap/processes.h"

#include <linux/sched.h>

#include "shim/overlap/calls.h"
#include "shim/overlap/children.h"
#include "shim/overlap/holdings.h"
#include "shim/overlap/server.h"
#include "shim/overlap/streams.h"

namespace coshim::overlap {
namespace {

// The child says who it is, since the parent's result goes unseen.
long vforked_child = 0;

void close_other_connections(const Connection& self) {
  connections.visit([&](Connection& other) {
    if (&other != &self) holdings::close_all(other);
    return true;
  });
}

}  // namespace

bool settle_vfork(Connection& self) {
  const long pid = raw::call(SYS_getpid);
  if (pid != vforking_parent) {
    if (std::exchange(vforked_child, pid) == 0) close_other_connections(self);
    return false;
  }
  if (vforked_child != 0) children::note_started(self, vforked_child);
  vforking_parent = vforked_child = 0;
  return true;
}

bool is_in_vfork_child() { return vforking_parent != 0 && raw::call(SYS_getpid) != vforking_parent; }

void leave_in_child() {
  streams::detach_others(server->running);
  close_other_connections(*server->running);
  server->stop();
  reset_status_in_child();
}

long sys_clone(Connection& self, const Call& call) {
  uint64_t flags = call.number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0;
  if (call.number == SYS_clone) flags = call.arguments[0];
  if (call.number == SYS_clone3 && !copy_in(flags, call.get<void*>(0))) return -kDeclined;
  const bool has_stack = call.number == SYS_clone3 || (call.number == SYS_clone && call.arguments[1] != 0);
  const bool is_vfork = (flags & CLONE_VM) && (flags & CLONE_VFORK);
  const bool is_thread = (flags & CLONE_FILES) || (!is_vfork && (has_stack || (flags & CLONE_VM)));
  io::Descriptor::share_all();
  if (is_thread) {
    server->drain();  // A thread, or something like one.
    return -kDeclined;
  }
  if (is_vfork) {
    vforking_parent = raw::call(SYS_getpid);
    return -kDeclined;
  }
  const long pid = call.make();
  if (pid > 0) children::note_started(self, pid);
  if (pid == 0) leave_in_child();
  return pid;
}

}  // namespace coshim::overlap
