#include "shim/queue/dry_run.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <algorithm>
#include <bitset>
#include <cstring>

#include "core/memory.h"
#include "shim/arch/arch.h"
#include "shim/io/buffers.h"
#include "shim/io/readiness.h"
#include "shim/queue/common/readiness.h"
#include "shim/queue/wait.h"
#include "shim/status/memory_map.h"
#include "shim/status/status.h"
#include "shim/syscalls/families.h"

namespace coshim::queue::dry_run {
namespace {

constexpr itimerval kMostComputing = {{}, {0, 250'000}};
constexpr itimerval kLongestRun = {{}, {2, 0}};
constexpr int kMostHeartbeats = 100;
// A program that is still waiting after this many timeouts, or this long, uses them as ticks.
constexpr int kMostTimeouts = 4000;
constexpr Nanoseconds kLongestWait = 600 * kSecond;
constexpr Nanoseconds kYear = 365 * 86400 * kSecond;
constexpr size_t kLargestCopiedMapping = 4 << 20;

struct Run {
  Forecast* result = nullptr;  // shared with the parent
  int listener = -1;
  int client = -1;  // the real one, which is only asked about
  Address peer;
  int stand_in = -1;
  uint64_t stand_in_inode = 0;
  bool is_accepted = false;
  bool is_streamed = false;  // a chunked body, of which the copy has been given the start
  bool has_read = false;
  bool has_found_nothing = false;
  int timeouts = 0;
  int heartbeats = 0;
  Action heartbeat{};          // the handler of a timer that repeats
  Nanoseconds alarm = kNever;  // on the scale of time_skipped
  // What the copy has opened itself. Any other file shares its position and flags with the program's.
  std::bitset<1024> own{};
};

constinit Run run;

// Whatever follows a timeout is for the program to do when that time has come.
[[noreturn]] void conclude(Forecast::Kind kind) {
  const bool waits = kind == Forecast::kWaits;
  *run.result = {run.timeouts != 0 ? Forecast::kWaits : kind,
                 waits ? run.alarm : std::min(time_skipped, run.alarm)};
  raw::call(SYS_exit_group, 0);
  __builtin_unreachable();
}

[[noreturn]] void give_up() { conclude(Forecast::kUnknown); }

// Returns if the copy is to go on as if that time had passed.
void wait_for_client(Nanoseconds timeout) {
  if (timeout > std::min(kYear, run.alarm) - time_skipped || ++run.timeouts == kMostTimeouts ||
      time_skipped > kLongestWait)
    conclude(Forecast::kWaits);
  time_skipped += timeout;
}

// The program may write to a silent client when its timer goes off. Returns what that does to the wait.
Interruption beat() {
  if (!run.heartbeat.has_handler() || ++run.heartbeats > kMostHeartbeats) return Interruption::kNone;
  siginfo_t info{};
  ucontext_t context{};
  run.heartbeat.handler(info.si_signo = SIGALRM, &info, &context);
  return interruption_by(run.heartbeat);
}

// Between timeouts it may be watching a file, which need not stay as it is.
long look_at_file(const Call& call) {
  if (run.timeouts != 0) give_up();
  return call.make();
}

bool is_client(int fd) { return run.is_accepted && kernel::inode_of(fd) == run.stand_in_inode; }
bool is_own(int fd) { return static_cast<size_t>(fd) < run.own.size() && run.own[fd]; }

long note_opened(long fd, bool is_private = true) {
  if (static_cast<size_t>(fd) < run.own.size()) run.own[fd] = is_private;
  return fd;
}

// Small ones, such as a scoreboard, become private. A write to any other ends the run.
void isolate_shared_memory() {
  MemoryMap map;
  if (!map.is_open()) give_up();
  while (const auto mapping = map.next()) {
    auto* begin = reinterpret_cast<void*>(mapping->begin);
    if (!mapping->is_shared || !mapping->is_writable || begin == run.result) continue;
    if (raw::call(SYS_mprotect, begin, mapping->size(), PROT_READ) != 0) give_up();
    void* copy =
        mapping->is_memory && mapping->size() <= kLargestCopiedMapping ? map_pages(mapping->size()) : nullptr;
    if (!copy) continue;
    std::memcpy(copy, begin, mapping->size());
    raw::call(SYS_mremap, copy, mapping->size(), mapping->size(), MREMAP_MAYMOVE | MREMAP_FIXED, begin);
  }
}

void make_stand_in() {
  int pair[2] = {};
  if (raw::call(SYS_socketpair, AF_UNIX, SOCK_STREAM, 0, pair) != 0) give_up();
  const std::string_view bytes = peek(run.client, kernel::unread_bytes(run.client));
  run.is_streamed = measure_request(bytes, true).is_in_chunks;
  kernel::set_option(pair[1], SO_SNDBUF, int{kMostHeldBytes});
  if (raw::call(SYS_sendto, pair[1], bytes.data(), bytes.size(), MSG_DONTWAIT, nullptr, 0) !=
      std::ssize(bytes))
    give_up();
  kernel::set_option(pair[0], SO_RCVTIMEO, kernel::option<timeval>(run.client, SOL_SOCKET, SO_RCVTIMEO));
  run.stand_in = pair[0];
  run.stand_in_inode = kernel::inode_of(pair[0]);
}

void on_signal(int signal, siginfo_t* info, void* context) {
  if (signal != SIGSYS || info->si_arch != arch::kAuditArchitecture) give_up();
  arch::serve_trapped_call(*static_cast<ucontext_t*>(context), serve);
}

// Every other signal stays blocked.
void trap_calls_and_faults() {
  const SignalSet handled = kFaultSignals | bit_of(SIGPROF) | bit_of(SIGALRM);
  const Action action = {on_signal, SA_SIGINFO | SA_NODEFER | Action::kHasRestorer, coshim_signal_restorer,
                         0};
  for_each_signal(handled, [&](int signal) { kernel_action(signal, &action, nullptr); });
  set_kernel_mask(kAllSignals & ~handled);
  arch::set_gate_caller(nullptr);
  if (arch::trap_foreign_calls(true) != 0) give_up();
}

void enter_child() {
  kernel::SignalBlock::is_for_good = true;
  reset_status_in_child();
  clock_reader = clock_gettime;  // the hook, which adds time_skipped
  raw::call(SYS_prctl, PR_SET_DUMPABLE, 0);
  raw::call(SYS_setitimer, ITIMER_REAL, &kLongestRun, nullptr);
  raw::call(SYS_setitimer, ITIMER_PROF, &kMostComputing, nullptr);
  trap_calls_and_faults();
  isolate_shared_memory();
  make_stand_in();
}

long tell_address(const Address& address, const Call& call) {
  auto* size = call.get<socklen_t*>(2);
  if (call.arguments[1] != 0)
    std::memcpy(call.get<void*>(1), &address.storage, std::min(*size, address.size));
  if (call.arguments[1] != 0) *size = address.size;
  return 0;
}

long accept(const Call& call) {
  if (run.is_accepted) conclude(Forecast::kWaitsForOthers);
  if (call.get<int>(0) != run.listener) return -EAGAIN;
  run.is_accepted = true;
  tell_address(run.peer, call);
  if (call.number == SYS_accept4)
    raw::call(SYS_fcntl, run.stand_in, F_SETFL, call.get<int>(3) & SOCK_NONBLOCK);
  return note_opened(run.stand_in);
}

// After a read that found too little, it is a way to wait for more.
void sleep(Nanoseconds span) {
  if (run.has_found_nothing) return wait_for_client(span);
  if (span > kLongestWait) give_up();
  time_skipped += span;
}

// A wait may look at any descriptor, except an epoll set of the program's, whose edges it would use up.
long wait(const Call& call) {
  Wait wait(call);
  if (!wait) give_up();
  if (!run.is_accepted && (wait.asks(run.listener) & POLLIN)) return wait.answer_only(run.listener);
  if (wait.is_epoll() && !is_own(call.get<int>(0))) give_up();
  int client = -1;
  for (int fd = 0; fd < static_cast<int>(run.own.size()); ++fd) {
    if (run.own[fd] && is_client(fd) && wait.asks(fd) != 0) client = fd;
  }
  if (wait.make(0) != 0 || wait.timeout() == 0) return wait.finish(wait.count());
  if (wait.asks_beyond(client)) conclude(client >= 0 ? Forecast::kWaitsForOthers : Forecast::kUnknown);
  if (client >= 0 && beat() != Interruption::kNone) return -EINTR;
  client >= 0 ? wait_for_client(wait.timeout()) : sleep(wait.timeout());
  return wait.finish(0);
}

long read(const Call& call) {
  const int flags = io::flags_of(call);
  const int fd = call.get<int>(0);
  if (!is_own(fd)) give_up();
  if (!is_client(fd)) return look_at_file(call);
  if (!(flags & MSG_DONTWAIT) && kernel::is_blocking(fd) && !io::has_enough_for(call)) {
    for (Interruption effect = beat(); effect != Interruption::kNone; effect = beat()) {
      if (effect == Interruption::kFails) return -EINTR;
    }
    wait_for_client(kernel::timeout_of(fd, SO_RCVTIMEO));
    io::Buffers buffers(call);
    return raw::call(SYS_recvmsg, fd, &buffers.message, (flags & MSG_PEEK) | MSG_DONTWAIT);
  }
  const long result = call.make();
  (result == -EAGAIN ? run.has_found_nothing : run.has_read) = true;
  return result;
}

// Opening a pipe or a device can be an effect in itself. Major number 1 is null, zero and random.
long open(int directory, const char* path, int flags) {
  struct stat file {};
  const long error = look_at_file(Call::of(SYS_newfstatat, directory, path, &file, 0));
  const bool is_write_only = (flags & O_ACCMODE) == O_WRONLY;
  if (error != 0 && !(flags & O_CREAT)) return error;
  if (error != 0 || is_write_only || (flags & (O_TRUNC | O_EXCL | (O_TMPFILE & ~O_DIRECTORY))))
    return note_opened(raw::call(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY), is_write_only);
  if (!S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode) &&
      !(S_ISCHR(file.st_mode) && major(file.st_rdev) == 1))
    give_up();
  return note_opened(raw::call(SYS_openat, directory, path, flags & ~(O_ACCMODE | O_CREAT)));
}

long close(const Call& call) {
  const bool was_client = is_client(call.get<int>(0));
  const long result = call.make();
  note_opened(call.get<int>(0), false);
  bool has_duplicate = false;
  for (int fd = 0; was_client && fd < static_cast<int>(run.own.size()); ++fd)
    has_duplicate |= run.own[fd] && is_client(fd);
  if (was_client && !has_duplicate) conclude(Forecast::kCloses);
  return result;
}

long control(const Call& call) {
  const int fd = call.get<int>(0);
  const long command = call.get<int>(1);
  const bool is_fcntl = call.number == SYS_fcntl;
  if (is_fcntl && (command == F_DUPFD || command == F_DUPFD_CLOEXEC))
    return note_opened(call.make(), is_own(fd));
  if (is_fcntl && (command == F_SETLK || command == F_SETLKW)) return 0;
  const bool only_looks =
      is_fcntl ? command == F_GETFD || command == F_SETFD || command == F_GETFL
               : command == TCGETS || command == FIONREAD || command == FIOCLEX || command == FIONCLEX;
  if (!only_looks && !(is_own(fd) && command == (is_fcntl ? F_SETFL : FIONBIO))) give_up();
  return call.make();
}

long set_alarm(Nanoseconds span) {
  run.alarm = span != 0 && span < kNever - time_skipped ? time_skipped + span : kNever;
  return 0;
}

}  // namespace

Forecast forecast(int listener, int client, const Address& peer) {
  auto* result = reinterpret_cast<Forecast*>(kernel::call(
      SYS_mmap, nullptr, sizeof(Forecast), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  if (raw::failed(raw::word(result))) return {};
  *result = {};
  itimerval timer{};
  Action heartbeat;
  kernel::call(SYS_getitimer, ITIMER_REAL, &timer);
  if (timerisset(&timer.it_interval))
    kernel::call(SYS_rt_sigaction, SIGALRM, nullptr, &heartbeat, sizeof(SignalSet));
  const long child = kernel::fork();
  if (child == 0) {
    run = {result, listener, static_cast<int>(raw::call(SYS_dup, client)), peer};
    run.heartbeat = heartbeat;
    enter_child();
    return {};
  }
  if (child > 0) kernel::call(SYS_wait4, child, nullptr, __WCLONE, nullptr);
  ++status.dry_runs;
  const Forecast forecast = *result;
  kernel::call(SYS_munmap, result, sizeof(Forecast));
  return forecast;
}

long serve(const Call& call) {
  const int fd = call.get<int>(0);
  if (waits(call)) return wait(call);
  switch (call.number) {
    case nr::accept:
    case SYS_accept4:
      return accept(call);
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
      return read(call);
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_sendto:
    case SYS_sendmsg:
      if (is_client(fd) || (run.is_streamed && run.has_read)) conclude(Forecast::kAnswers);
      return io::Buffers(call).size();
    case SYS_sendfile:
      conclude(is_client(fd) ? Forecast::kAnswers : Forecast::kUnknown);
    case SYS_shutdown:
      conclude(is_client(fd) ? Forecast::kCloses : Forecast::kUnknown);
    case SYS_close:
      return close(call);

    case SYS_getpeername:
      return is_client(fd) ? tell_address(run.peer, call) : call.make();
    case SYS_getsockname:
      return (is_client(fd) ? call.with(0, run.client) : call).make();
    case SYS_getsockopt:
      if (call.get<int>(1) == SOL_SOCKET && call.get<int>(2) == SO_ERROR && !is_client(fd)) give_up();
      return (is_client(fd) && call.get<int>(2) != SO_ERROR ? call.with(0, run.client) : call).make();
    case SYS_setsockopt:
      return is_client(fd) && call.get<int>(1) == SOL_SOCKET ? call.make() : 0;
    case SYS_fcntl:
    case SYS_ioctl:
      return control(call);
    case SYS_dup:
    case nr::dup2:
    case SYS_dup3:
      return note_opened(call.make(), is_own(fd));
    case nr::open:
      return open(AT_FDCWD, call.get<char*>(0), call.get<int>(1));
    case SYS_openat:
      return open(fd, call.get<char*>(1), call.get<int>(2));
    case nr::epoll_create:
    case SYS_epoll_create1:
      return note_opened(call.make());
    case SYS_epoll_ctl:
      Wait::note_epoll_ctl(call);
      return is_own(fd) ? call.make() : 0;
    case SYS_lseek:
    case SYS_getdents64:
      if (!is_own(fd) && (call.arguments[1] != 0 || call.get<int>(2) != SEEK_CUR)) give_up();
      return call.make();
    // As for syslog. Nothing can be read from it.
    case SYS_socket:
      return note_opened(call.make(), false);

    case SYS_mmap:
      if (call.get<int>(3) & MAP_SHARED && call.get<int>(2) & PROT_WRITE) give_up();
      return call.make();
    case SYS_futex:
      if ((call.get<int>(1) & FUTEX_CMD_MASK) != FUTEX_WAKE) give_up();
      return 0;
    case nr::alarm:
      return set_alarm(call.get<unsigned>(0) * kSecond);
    case SYS_setitimer: {
      const timeval span = call.get<itimerval*>(1)->it_value;
      return fd == ITIMER_REAL ? set_alarm(to_nanoseconds(span.tv_sec, span.tv_usec * kMicrosecond)) : 0;
    }
    case SYS_rt_sigaction:
    case SYS_rt_sigprocmask:
      return call.with(1, nullptr).make();
    case SYS_nanosleep:
      return sleep(to_nanoseconds(*call.get<timespec*>(0))), 0;
    case SYS_clock_nanosleep: {
      const Nanoseconds start = call.get<int>(1) & TIMER_ABSTIME ? now(fd) : 0;
      return sleep(std::max<Nanoseconds>(to_nanoseconds(*call.get<timespec*>(2)) - start, 0)), 0;
    }
    case SYS_wait4:
      if (!(call.get<int>(2) & WNOHANG)) give_up();
      return 0;
    case SYS_flock:
    case SYS_ftruncate:
    case nr::rename:
    case nr::renameat:
    case nr::unlink:
    case SYS_unlinkat:
    case nr::mkdir:
    case SYS_connect:
    case SYS_sched_yield:
    case SYS_madvise:
    case SYS_fchmod:
    case SYS_utimensat:
    case SYS_fsync:
    case SYS_fdatasync:
      return 0;
    case SYS_pread64:
    case nr::stat:
    case nr::lstat:
    case SYS_fstat:
    case SYS_newfstatat:
    case SYS_statx:
    case nr::access:
    case SYS_faccessat:
    case SYS_faccessat2:
    case nr::readlink:
    case SYS_readlinkat:
      return look_at_file(call);
    case SYS_brk:
    case SYS_munmap:
    case SYS_mremap:
    case SYS_getcwd:
    case SYS_chdir:
    case SYS_umask:
    case SYS_uname:
    case SYS_sysinfo:
    case SYS_getpid:
    case SYS_getppid:
    case SYS_gettid:
    case SYS_getuid:
    case SYS_geteuid:
    case SYS_getgid:
    case SYS_getegid:
    case SYS_getrandom:
    case SYS_getrusage:
    case SYS_times:
    case nr::time:
    case SYS_gettimeofday:
    case SYS_clock_gettime:
      return call.make();
    default:
      give_up();
  }
}

}  // namespace coshim::queue::dry_run
