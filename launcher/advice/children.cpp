#include "launcher/advice/children.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "launcher/failure.h"

namespace coshim::advice {
namespace {

constexpr double kGraceSeconds = 10;

double seconds_in(const timeval& time) { return double(time.tv_sec) + double(time.tv_usec) / 1e6; }

[[noreturn]] void fail(const char* what) {
  throw Failure(kExitFailed, std::string(what) + ": " + strerror(errno));
}

// Blocks SIGCHLD and those that would end us, and returns them.
sigset_t block_signals(sigset_t& usual_mask) {
  sigset_t blocked{};
  signal(SIGCHLD, SIG_DFL);
  for (const int each : {SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM}) {
    struct sigaction action {};
    sigaction(each, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&blocked, each);
  }
  sigprocmask(SIG_BLOCK, &blocked, &usual_mask);
  return blocked;
}

// The child has a session of its own, and gets SIGTERM when its parent ends.
pid_t fork_session(const sigset_t& its_mask) {
  const pid_t parent = getpid(), child = fork();
  if (child < 0) fail("cannot start a process");
  if (child != 0) return child;
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) _exit(kExitFailed);
  sigprocmask(SIG_SETMASK, &its_mask, nullptr);
  return 0;
}

}  // namespace

void continue_behind_proxy() {
  sigset_t usual_mask{};
  const sigset_t awaited = block_signals(usual_mask);
  const pid_t child = fork_session(usual_mask);
  if (child == 0) return;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (const int signal = sigwaitinfo(&awaited, nullptr); signal > 0 && signal != SIGCHLD)
      kill(child, signal);
  }
  sigprocmask(SIG_SETMASK, &usual_mask, nullptr);
  if (WIFSIGNALED(status)) raise(WTERMSIG(status));
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : kExitFailed);
}

std::string Job::output() const {
  return inspect::read_file("/proc/self/fd/" + std::to_string(fileno(file.get())));
}

Children::Children() {
  for (const ProcStat& each : inspect::descendants_of(getpid())) inherited_.insert(each.id);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  awaited_ = block_signals(usual_mask_);
}

Children::~Children() {
  try {
    stop_all();
  } catch (const Interrupted&) {  // Whatever is ending us goes on.
  }
  sigprocmask(SIG_SETMASK, &usual_mask_, nullptr);
}

Job Children::start(std::vector<std::string> command, const std::map<std::string, std::string>& variables) {
  FILE* file = tmpfile();
  if (!file) fail("cannot make a temporary file");
  fcntl(fileno(file), F_SETFD, FD_CLOEXEC);
  Job job = {0, {file, fclose}};
  job.pid = fork_session(usual_mask_);
  if (job.pid != 0) {
    statuses_[job.pid].reset();
    return job;
  }
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(fileno(file), STDOUT_FILENO);
  dup2(fileno(file), STDERR_FILENO);
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  std::vector<char*> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();
  execvp(argv[0], argv.data());
  perror(argv[0]);
  _exit(kExitCannotRun);
}

int Children::await_signal(double seconds) {
  const timespec span = inspect::to_timespec(seconds);
  const int signal = sigtimedwait(&awaited_, nullptr, &span);
  for (siginfo_t child{}; waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid != 0;) {
    const pid_t session = getsid(child.si_pid);
    int status = 0;
    rusage usage{};
    wait4(child.si_pid, &status, 0, &usage);
    if (statuses_.contains(child.si_pid)) statuses_[child.si_pid] = status;
    if (inherited_.erase(child.si_pid) == 0)
      reaped_seconds_[session] += seconds_in(usage.ru_utime) + seconds_in(usage.ru_stime);
  }
  return signal > 0 && signal != SIGCHLD ? signal : 0;
}

void Children::wait(double seconds) {
  if (const int signal = await_signal(seconds)) throw Interrupted{signal};
}

std::optional<int> Children::status_of(const Job& job) const { return statuses_.at(job.pid); }

std::vector<ProcStat> Children::processes(const Job& other) const {
  std::vector<ProcStat> ours;
  std::set<pid_t> foreign = inherited_;
  for (ProcStat& each : inspect::descendants_of(getpid())) {
    const bool is_others = other.pid != 0 && (each.id == other.pid || each.session == other.pid);
    if (is_others || foreign.contains(each.parent)) foreign.insert(each.id);
    if (!foreign.contains(each.id)) ours.push_back(std::move(each));
  }
  return ours;
}

double Children::cpu_seconds(const Job& other) const {
  double total = 0;
  for (const auto& [session, seconds] : reaped_seconds_) total += session != other.pid ? seconds : 0;
  // A child's time moves to its parent's account when it is waited for, and must not do so as we add up.
  constexpr int kMostTries = 10;
  const auto is_unchanged = [](const ProcStat& each) {
    const auto stat = inspect::read_stat(inspect::proc_path(each.id, "stat"));
    return stat && stat->state != 'X' && stat->children_faults == each.children_faults;
  };
  for (int tries = 1;; ++tries) {
    const std::vector<ProcStat> all = processes(other);
    double theirs = 0;
    for (const ProcStat& each : all) theirs += inspect::cpu_seconds_of(each.id) + each.children_seconds;
    if (tries == kMostTries || std::ranges::all_of(all, is_unchanged)) return total + theirs;
  }
}

void Children::stop_all() {
  const double deadline = inspect::seconds_on(CLOCK_MONOTONIC) + kGraceSeconds;
  std::set<pid_t> asked;
  int interruption = 0;
  for (std::vector<ProcStat> left; !(left = processes()).empty();) {
    const bool is_late = interruption != 0 || inspect::seconds_on(CLOCK_MONOTONIC) > deadline;
    bool can_end_any = false;
    for (const ProcStat& each : left) {
      // A master stops its own workers, and would replace those that we did.
      const bool is_asked_now = each.parent == getpid() && asked.insert(each.id).second;
      can_end_any |= kill(each.id, is_late ? SIGKILL : is_asked_now ? SIGTERM : 0) == 0;
    }
    if (is_late && !can_end_any) {
      fprintf(stderr, "coshim: not permitted to stop process %d\n", left[0].id);
      break;
    }
    if (const int signal = await_signal(0.1)) interruption = signal;
  }
  statuses_.clear();
  reaped_seconds_.clear();
  if (interruption != 0) throw Interrupted{interruption};
}

}  // namespace coshim::advice
