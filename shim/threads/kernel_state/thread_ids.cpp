// Calls that name a thread in a way that the table's letter `t` does not cover.
#include <linux/capability.h>
#include <linux/genetlink.h>
#include <linux/perf_event.h>
#include <linux/taskstats.h>

#include "shim/io/readiness.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/table.h"

namespace coshim::threads {
namespace {

long call_with_header(Thread& self, const Call& call) {
  __user_cap_header_struct header{};
  if (!copy_in(header, call.get<void*>(0)) || header.pid == 0) return self.kernel_call(call);
  const uint32_t version = header.version;
  header.pid = kernel_id_for(self, header.pid);
  const long result = self.kernel_call(call.with(0, &header));
  if (header.version != version) report(call.get<void*>(0), header.version);
  return result;
}

// TASKSTATS_CMD_GET for one thread.
struct StatisticsRequest {
  nlmsghdr header;
  genlmsghdr command;
  nlattr attribute;
  pid_t id;
};

}  // namespace

// The kernel keeps these figures for each of its own threads.
std::optional<long> ask_for_task_statistics(Thread& self, const Call& call) {
  const bool has_header = call.number == SYS_sendmsg;
  msghdr message{};
  iovec part = {call.get<void*>(1), call.get<size_t>(2)};
  if (has_header &&
      !(copy_in(message, part.iov_base) && message.msg_iovlen == 1 && copy_in(part, message.msg_iov)))
    return {};
  StatisticsRequest request{};
  if (part.iov_len != sizeof request || !copy_in(request, part.iov_base) ||
      request.command.cmd != TASKSTATS_CMD_GET || request.attribute.nla_type != TASKSTATS_CMD_ATTR_PID ||
      !ThreadTable::is_invented(request.id) ||
      io::socket_option<int>(call.get<int>(0), SO_DOMAIN) != AF_NETLINK ||
      io::socket_option<int>(call.get<int>(0), SO_PROTOCOL) != NETLINK_GENERIC)
    return {};
  const long id = dedicate_alone(self, request.id, "is measured through taskstats");
  if (id < 0) return {};
  request.id = kernel_id_for(self, request.id);
  part.iov_base = &request;
  message.msg_iov = &part;
  return self.kernel_call(has_header ? call.with(1, &message) : call.with(1, &request));
}

long sys_capget(Thread& self, const Call& call) { return call_with_header(self, call); }

long sys_capset(Thread& self, const Call& call) {
  const long result = dedicate(self, self.id, kChangesOwnState);
  return result < 0 ? result : call_with_header(self, call);
}

// Counters can be inherited.
long sys_perf_event_open(Thread& self, const Call& call) {
  if (call.get<unsigned long>(4) & PERF_FLAG_PID_CGROUP) return self.kernel_call(call);
  return call_on_kernel_thread_of(self, call, 1, "has a performance counter");
}

// The descriptor becomes readable when the kernel thread ends.
long sys_pidfd_open(Thread& self, const Call& call) {
  if (!ThreadTable::is_invented(call.get<pid_t>(0))) return self.kernel_call(call);
  dedicate_alone(self, call.get<pid_t>(0), "is watched through a pidfd");
  return call_on_kernel_thread_of(self, call, 0, nullptr);
}

long sys_kcmp(Thread& self, const Call& call) {
  const auto translate = [&](int index) {
    return call.get<pid_t>(index) == 0 ? 0 : kernel_id_for(self, call.get<pid_t>(index));
  };
  return self.kernel_call(call.with(0, translate(0)).with(1, translate(1)));
}

}  // namespace coshim::threads
