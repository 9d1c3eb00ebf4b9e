#include "shim/overlap/start.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>

#include <cstdlib>
#include <cstring>

#include "core/memory.h"
#include "shim/hooks/blocking.h"
#include "shim/overlap/calls.h"
#include "shim/overlap/holdings.h"
#include "shim/overlap/pointers.h"
#include "shim/overlap/processes.h"
#include "shim/overlap/programs.h"
#include "shim/overlap/server.h"
#include "shim/overlap/signals.h"
#include "shim/overlap/streams.h"
#include "shim/status/host.h"
#include "shim/x86_64/overlap_entry.h"

namespace coshim::overlap {
namespace {

using analysis::Outcome;
using analysis::Verdict;

constinit void** line_pointer = nullptr;  // See Verdict::line_pointer.

// Null unless the caller is the program's only thread, and the mode is active.
Server* own_server() {
  const bool is_ours = server && hooks::hooked_task && !signals::in_runtime && !is_in_vfork_child();
  return is_ours ? server : nullptr;
}

// Registered at the first accept, so it runs before the program's own exit handlers and stdio's flush.
void drain_at_exit() {
  if (!own_server()) return;
  std::atexit(drain_at_exit);  // A handler that runs meanwhile may call exit too.
  enter_from_program();
  signals::is_in_handler() ? server->drop_younger_and_stop() : server->drain();
  signals::leave_runtime();
}

// A signal handler or a child may pass the same place.
void drain_before_parting() {
  if (!own_server() || signals::is_in_handler()) return;
  enter_from_program();
  server->drain();
  signals::leave_runtime();
}

// Registered last, so that it runs before an allocator's handler has taken its locks.
void take_turn_before_fork() {
  if (!own_server()) return;
  enter_from_program();
  programs::take_turn(*server->running);
  signals::leave_runtime();
}

// Without the gate, a loop that is known to fork stays serial. One that was not proved may fork all the same.
void leave_after_unseen_fork() {
  if (own_server()) leave_in_child();
}

// A program that the analysis could not follow, as an interpreter, may yet give its client to a thread.
// Then the explanation would be untrue, so it waits for the second accept.
constinit Line* held_explanation = nullptr;

template <class... Parts>
bool stay_serial(const Parts&... parts) {
  const Line line("serving one connection at a time: ", parts...);
  if (program_can_start_threads()) held_explanation = create<Line>(line);
  if (!held_explanation) explain_fallback(line);
  return false;
}

bool is_blocking_listener(int fd) {
  int listens = 0;
  socklen_t size = sizeof listens;
  raw::call(SYS_getsockopt, fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
  return listens != 0 && !(raw::call(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK);
}

// A program with fibres of its own may call accept on any stack.
bool is_on_main_stack(const analysis::AcceptSite& site) {
  constexpr rlim64_t kDeepest = 1 << 30;
  rlimit64 limit{};
  raw::call(SYS_prlimit64, 0, RLIMIT_STACK, nullptr, &limit);
  return site.stack_end - site.stack_pointer < std::min(limit.rlim_cur, kDeepest);
}

bool judge(const analysis::AcceptSite& site, Verdict& verdict) {
  const bool is_forced = settings().overlap == Overlap::kAlways;
  analysis::analyse(site, is_forced ? analysis::Mode::kBestEffort : analysis::Mode::kProve, verdict);
  if (verdict.outcome == Outcome::kHandsOn) {
    say_if_verbose("connections are left as they are: ", verdict.reason);
    return false;
  }
  return verdict.outcome == Outcome::kOverlap || is_forced ||
         stay_serial(verdict.reason, " (COSHIM_OVERLAP=always overlaps them anyway)");
}

// Signals must be blocked. `mask` is the program's.
bool start(const analysis::AcceptSite& site, int flags, const Verdict& verdict, SignalSet mask,
           int error_number) {
  const char* refusal = open_gate();
  if (refusal && (verdict.forks || verdict.calls_daemons))
    return stay_serial("handlers start processes or look up names, and libc's code cannot be patched: ",
                       refusal);
  // With a stop flag, every handler would take the same way out.
  const bool sees_partings = !refusal && intercept(verdict.partings(), drain_before_parting);
  if (!sees_partings && verdict.reads_signal_flag && !verdict.partings().empty())
    return stay_serial("the program logs as it stops, and its code cannot be patched");
  hooks::find_direct_hooks();
  count_libc_frames_at_accept();
  streams::start(site.stack_end);
  pointers::start(site.stack_end);
  if (verdict.runs_unknown_programs) pthread_atfork(take_turn_before_fork, nullptr, nullptr);
  if (refusal) pthread_atfork(nullptr, nullptr, leave_after_unseen_fork);
  server = std::atexit(drain_at_exit) == 0 ? create<Server>(site, flags, verdict, !refusal) : nullptr;
  errno = error_number;
  if (const long error = server ? server->open(verdict) : -ENOMEM) {
    if (server) server->stop();
    return stay_serial("the runtime cannot get what it needs: ", strerrordesc_np(-error));
  }
  if (refusal)
    explain_fallback(
        Line("stdio on a socket will hold up other connections: libc's code cannot be patched: ", refusal));
  say_if_verbose("connections overlap",
                 server->runs_unknown_programs ? ", and take turns at running programs" : "");
  line_pointer = reinterpret_cast<void**>(verdict.line_pointer);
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
  analysis::AcceptSite site = site_of(*call.caller);
  site.listener = call.listener;
  site.peer_address = reinterpret_cast<uintptr_t>(call.peer);
  site.peer_length = reinterpret_cast<uintptr_t>(call.peer_size);
  if (!is_on_main_stack(site)) return stay_serial("accept is called on a stack that the program made");

  const int error_number = errno;
  const SignalSet mask = threads::set_kernel_mask(threads::kAllSignals);
  site.blocked_signals = mask;
  Verdict verdict;
  const bool overlaps = judge(site, verdict) &&
                        (leads_to_libc() || stay_serial("another preloaded library defines accept")) &&
                        start(site, call.flags, verdict, mask, error_number);
  const bool is_interrupted = !overlaps && signals::has_interrupting_signal(mask);
  threads::set_kernel_mask(mask);
  return is_interrupted;
}

// A handler may have a listener of its own. Any other that is not the loop's means that the loop is over.
std::optional<long> accept_again(const AcceptCall& call) {
  Connection& self = *server->running;
  const bool is_finished = call.listener == server->acceptor.listener && server->has_listener;
  if (is_finished && line_pointer) std::free(std::exchange(*line_pointer, nullptr));
  enter_from_program();
  const bool is_own = holdings::may_wait_for(self, call.listener);
  if (is_finished) server->finish();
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
  if (Line* line = std::exchange(held_explanation, nullptr); line && status.mode == Mode::kIdle)
    explain_fallback(*line);
  if (std::exchange(has_decided, true)) return std::nullopt;
  const int error_number = errno;
  if (decide(call, leads_to_libc)) return -EINTR;
  errno = error_number;
  wants_accepts = server || held_explanation;
  if (!server) return std::nullopt;
  return server->run();
}

void end_before_first_thread() {
  if (own_server()) {
    enter_from_program();
    server->drain();
    signals::leave_runtime();
  }
  if (!server) status.mode = Mode::kIdle;
}

}  // namespace coshim::overlap
