#include "shim/overlap/children.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>

#include "core/memory.h"
#include "shim/io/operation.h"
#include "shim/overlap/holdings.h"
#include "shim/overlap/pointers.h"
#include "shim/overlap/server.h"

namespace coshim::overlap::children {
namespace {

// The kernel cannot be asked to pass over a child, so a report that the wrong waiter got is kept here.
struct Child {
  Link<Child> link;
  Connection* parent = nullptr;
  int pid = 0;
  bool has_report = false;
  int status = 0;
  rusage usage{};
};

constinit List<Child> all;

template <class Predicate>
Child* find(Predicate matches) {
  Child* child = all.front();
  while (child && !matches(*child)) child = child->link.next;
  return child;
}

Child* find_pid(int pid) {
  return find([&](const Child& child) { return child.pid == pid && !child.has_report; });
}

void forget(Child& child) {
  all.remove(child);
  destroy(&child);
}

template <class T>
bool deliver(void* to, const T& result) {
  return !to || (pointers::is_writable(to, sizeof result) && copy_out(to, result));
}

bool has_ended(int status) { return WIFEXITED(status) || WIFSIGNALED(status); }

// Returns 0 when nothing is ready for this waiter.
long collect(const Connection* self, const Call& call, int& status, rusage& usage) {
  const int wanted = call.get<int>(0);
  const auto is_mine = [&](const Child& child) { return !child.parent || child.parent == self; };
  Child* child = find([&](const Child& each) {
    return each.has_report && (wanted > 0 ? each.pid == wanted : is_mine(each));
  });
  long pid = 0;
  if (child) {
    pid = child->pid;
    status = child->status;
    usage = child->usage;
    child->has_report = false;
  }
  while (pid == 0) {
    pid = raw::call(SYS_wait4, wanted, &status, call.get<int>(2) | WNOHANG, &usage);
    if (pid <= 0) return pid;
    child = find_pid(pid);
    if (!child || wanted > 0 || is_mine(*child)) break;
    *child = {child->link, child->parent, child->pid, true, status, usage};
    if (child->parent->wait_reason() == WaitReason::kChild)
      child->parent->wake(Wake::kInterrupt, &server->loop);
    pid = 0;
  }
  if (child && has_ended(status)) forget(*child);
  return pid;
}

// Counts the caller's children, and names one. With SIGCHLD ignored they vanish unreported.
int count_own(const Connection* self, int& pid) {
  int count = 0;
  all.visit([&](Child& child) {
    siginfo_t info;
    if (child.parent != self || child.has_report) return true;
    if (raw::call(SYS_waitid, P_PID, child.pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == -ECHILD) {
      forget(child);
    } else {
      ++count;
      pid = child.pid;
    }
    return true;
  });
  return count;
}

// Returns 0 when another look is worthwhile, or a restart code. A pidfd tells only of one child's end;
// for anything else, `pid` is 0 and it looks again after a while. So it does when descriptors are short.
long wait_for_change(Connection& self, int pid, Nanoseconds& pause) {
  if (self.is_signalled(WaitReason::kChild)) return -kRestartIfAllowed;
  const long fd = pid > 0 && holdings::has_room_for_client() ? raw::call(SYS_pidfd_open, pid, 0) : -1;
  long outcome = -io::kCannotWait;
  if (fd >= 0) {
    holdings::note_opened(self, fd);
    outcome = io::Operation(self, fd, io::Direction::kIn).wait_until_ready(WaitReason::kChild);
    holdings::close(fd);
  }
  if (outcome == -io::kCannotWait) {
    self.arm();
    self.park(WaitReason::kChild, pid, Deadline::after(pause));
    pause = std::min(2 * pause, 32 * kMillisecond);
  }
  return 0;
}

}  // namespace

void note_started(Connection& parent, int pid) {
  Child* child = create<Child>();
  if (!child) return;
  child->parent = &parent;
  child->pid = pid;
  parent.has_children = true;
  all.push_back(*child);
}

Connection* parent_of(int pid) {
  const Child* child = find([&](const Child& each) { return each.pid == pid; });
  return child ? child->parent : nullptr;
}

void release(const Connection& parent) {
  all.visit([&](Child& child) {
    if (child.parent != &parent) return true;
    child.parent = nullptr;
    if (!child.has_report) forget(child);
    return true;
  });
}

long sys_wait4(Connection* self, const Call& call) {
  const int wanted = call.get<int>(0);
  const int options = call.get<int>(2);
  for (Nanoseconds pause = kMillisecond;;) {
    int status = 0;
    rusage usage{};
    const long found = collect(self, call, status, usage);
    if (found > 0)
      return deliver(call.get<void*>(1), status) && deliver(call.get<void*>(3), usage) ? found : -EFAULT;
    if (found < 0) return found;
    int pid = wanted;
    if (wanted <= 0) {
      const int count = count_own(self, pid);
      if (count == 0 && find([](const Child& child) { return child.parent && !child.has_report; }))
        return -ECHILD;
      if (count != 1) pid = 0;
    }
    if (options & WNOHANG) return 0;
    if (!self) return server->running->kernel_call(call);
    if (const long outcome = wait_for_change(*self, options & (WUNTRACED | WCONTINUED) ? 0 : pid, pause))
      return outcome;
  }
}

long prepare_waitid(Connection& self, const Call& call) {
  const int options = call.get<int>(3);
  const bool is_one_end = call.get<int>(0) == P_PID && !(options & (WSTOPPED | WCONTINUED));
  for (Nanoseconds pause = kMillisecond; !(options & WNOHANG);) {
    siginfo_t info{};
    if (call.with(2, &info).with(3, options | WNOHANG | WNOWAIT).make() != 0 || info.si_pid != 0) break;
    if (const long outcome = wait_for_change(self, is_one_end ? call.get<int>(1) : 0, pause)) return outcome;
  }
  return 0;
}

}  // namespace coshim::overlap::children
