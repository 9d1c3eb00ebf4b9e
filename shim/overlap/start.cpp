#include "shim/overlap/start.h"

#include <dlfcn.h>
#include <fcntl.h>

#include <cstdlib>
#include <cstring>

#include "core/memory.h"
#include "shim/arch/arch.h"
#include "shim/io/pointers.h"
#include "shim/io/readiness.h"
#include "shim/overlap/calls.h"
#include "shim/overlap/processes.h"
#include "shim/overlap/server.h"
#include "shim/overlap/signals.h"
#include "shim/overlap/streams.h"
#include "shim/status/host.h"

namespace coshim::overlap {
namespace {

using analysis::Outcome;
using analysis::Verdict;

constexpr rlim64_t kDeepestStack = 1 << 30;

constinit char reason[sizeof Verdict::reason + 64] = {};

// Null unless the caller is the program's only thread, and the mode is active.
Server* own_server() {
  const bool is_ours = server && arch::gate_caller() && !signals::in_runtime && !is_in_vfork_child();
  return is_ours ? server : nullptr;
}

// Registered at the first accept, so it runs before the program's own exit handlers and stdio's flush.
void drain_at_exit() {
  if (!own_server()) return;
  std::atexit(drain_at_exit);  // A handler that runs meanwhile may call exit too.
  enter_from_program();
  server->end();
  signals::leave_runtime();
}

template <class... Parts>
bool refuse(const Parts&... parts) {
  const Line line(parts...);
  std::memcpy(reason, line.c_str(), strnlen(line.c_str(), sizeof reason - 1));
  return false;
}

bool is_blocking_listener(int fd) {
  return io::socket_option<int>(fd, SO_ACCEPTCONN) != 0 && !(raw::call(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK);
}

bool judge(const analysis::AcceptSite& site, Verdict& verdict) {
  const bool is_forced = settings().overlap == Overlap::kAlways;
  analysis::analyse(site, is_forced ? analysis::Mode::kBestEffort : analysis::Mode::kProve, verdict);
  if (verdict.outcome == Outcome::kHandsOn) {
    say_if_verbose("connections are left as they are: ", verdict.reason);
    return false;
  }
  if (is_forced) return true;
  if (verdict.outcome != Outcome::kOverlap) return refuse(verdict.reason);
  // Natively the younger clients would be waiting for the next worker, and they cannot be passed on.
  return !may_share_listener() ||
         refuse("the listener is inherited, and its clients must outlive this process");
}

// Signals must be blocked. `mask` is the program's.
bool start(const analysis::AcceptSite& site, const Verdict& verdict, SignalSet mask, int error_number) {
  if (const char* why = open_gate()) return refuse("libc's code cannot be patched: ", why);
  streams::first = static_cast<FILE**>(dlsym(RTLD_DEFAULT, "_IO_list_all"));
  server = std::atexit(drain_at_exit) == 0 ? create<Server>(site, verdict) : nullptr;
  errno = error_number;
  if (const long error = server ? server->open(verdict) : -ENOMEM) {
    if (server) server->stop();
    return refuse("the runtime cannot get what it needs: ", strerrordesc_np(-error));
  }
  say_if_verbose("connections overlap");
  status.mode = Mode::kOverlap;
  signals::wrap_handlers(mask);
  signals::enter_runtime();
  return true;
}

// Returns whether a signal has made the call fail: one that came meanwhile would natively have found it
// blocked.
[[gnu::noinline]] bool decide(const AcceptCall& call, bool (*leads_to_libc)()) {
  if (status.mode != Mode::kIdle || settings().overlap == Overlap::kNever) return false;
  // A filter may forbid even the questions that tell an event loop from an iterative server.
  if (!has_seccomp_filter() && !is_blocking_listener(call.listener)) return false;
  if (const char* obstacle = find_obstacle_in_host()) {
    go_native(Line(obstacle));
    return false;
  }
  analysis::AcceptSite site = analysis::site_of(*call.caller);
  site.stack_end = io::end_of_main_stack();
  site.listener = call.listener;
  site.peer_address = reinterpret_cast<uintptr_t>(call.peer);
  site.peer_length = reinterpret_cast<uintptr_t>(call.peer_size);
  // Linux keeps other mappings out of this much.
  main_stack = {site.stack_end - std::min(limit_of(RLIMIT_STACK).rlim_cur, kDeepestStack), site.stack_end};
  if (!is_on_main_stack(call.caller)) return refuse("accept is called on a stack that the program made");

  for (const int fd : {0, 1, 2}) {
    if (raw::call(SYS_fcntl, fd, F_GETFD) < 0 || (fd != 0 && fd == call.listener))
      return refuse("descriptor ", fd, " is closed, so a client could get the log's number");
  }

  const int error_number = errno;
  const SignalSet mask = set_kernel_mask(kAllSignals);
  Verdict verdict;
  const bool overlaps = judge(site, verdict) &&
                        (leads_to_libc() || refuse("another preloaded library defines accept")) &&
                        start(site, verdict, mask, error_number);
  const bool is_interrupted = !overlaps && signals::has_interrupting_signal(mask);
  set_kernel_mask(mask);
  return is_interrupted;
}

// A handler may have a listener of its own. Any other that is not the loop's means that the loop is over.
std::optional<long> accept_again(const AcceptCall& call) {
  Connection& self = *server->running;
  enter_from_program();
  if (call.listener == server->acceptor.listener && server->has_listener) return server->accept_again(call);
  const bool is_own = descriptors::may_wait_for(self, call.listener);
  if (!is_own) server->drain();
  signals::leave_runtime();
  if (!is_own) return std::nullopt;
  return self.serve(Call::of(SYS_accept4, call.listener, call.peer, call.peer_size, call.flags));
}

}  // namespace

std::optional<long> accept(const AcceptCall& call, bool (*leads_to_libc)()) {
  if (server) return own_server() ? accept_again(call) : std::nullopt;
  wants_accepts = false;
  static constinit bool has_decided = false;
  if (std::exchange(has_decided, true)) return std::nullopt;
  const int error_number = errno;
  if (decide(call, leads_to_libc)) return -EINTR;
  errno = error_number;
  wants_accepts = server != nullptr;
  if (!server) return std::nullopt;
  return server->run(call);
}

const char* refusal() { return reason[0] != '\0' ? reason : nullptr; }

void end_before_first_thread() {
  if (own_server()) {
    enter_from_program();
    server->drain();
    signals::leave_runtime();
  }
  if (!server) status.mode = Mode::kIdle;
}

}  // namespace coshim::overlap
