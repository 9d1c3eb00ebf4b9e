#include "shim/status/log.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "asm/syscall.h"
#include "shim/status/filter.h"
#include "shim/status/host.h"
#include "shim/status/status.h"

namespace coshim {
namespace {

struct OpenFile {
  uint64_t device = 0;
  uint64_t inode = 0;
  Nanoseconds birth = 0;  // A new file often gets the inode of one that has just been removed. 0 if unknown.
};

constinit std::optional<OpenFile> standard_error;

// The one that the loader has used, which an inherited seccomp filter is sure to allow.
long status_call() { return strverscmp(gnu_get_libc_version(), "2.39") >= 0 ? SYS_fstat : SYS_newfstatat; }

struct stat status_of(int fd) {
  struct stat file {};
  status_call() == SYS_fstat ? raw::call(SYS_fstat, fd, &file)
                             : raw::call(SYS_newfstatat, fd, "", &file, AT_EMPTY_PATH);
  return file;
}

// All zero if it is no place for messages.
OpenFile identify_standard_error() {
  const struct stat file = status_of(STDERR_FILENO);
  // Under inetd and its like, it is the client's connection.
  if (S_ISSOCK(file.st_mode)) {
    const struct stat input = status_of(STDIN_FILENO);
    if (input.st_dev == file.st_dev && input.st_ino == file.st_ino) return {};
  }
  struct statx more {};
  if (S_ISREG(file.st_mode) && !is_under_filter())
    raw::call(SYS_statx, STDERR_FILENO, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BTIME, &more);
  return {file.st_dev, file.st_ino, to_nanoseconds(more.stx_btime.tv_sec, more.stx_btime.tv_nsec)};
}

bool is_standard_error_unchanged() {
  remember_standard_error();
  const OpenFile then = standard_error.value_or(OpenFile{});
  const OpenFile present = identify_standard_error();
  return then.inode != 0 && then.device == present.device && then.inode == present.inode &&
         (then.birth == present.birth || then.birth == 0 || present.birth == 0);
}

// A pipe that nobody reads must not stop a program that never writes to it.
bool has_room(int fd) {
  pollfd question = {fd, POLLOUT, 0};
  timespec patience = {1, 0};
  return is_under_filter() || raw::call(SYS_ppoll, &question, 1, &patience, nullptr, 0) != 0;
}

// Not in line, as the path would take its room on every small stack.
[[gnu::noinline]] bool append_to_file(const char* pattern, const char* text) {
  constexpr int kFlags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  char path[PATH_MAX];
  if (!expand_stats_path(pattern, raw::call(SYS_getpid), path)) return false;
  const long fd = raw::call(SYS_openat, AT_FDCWD, path, kFlags, 0666);
  if (fd < 0) return false;
  Line("coshim: ", text).write_to(fd);
  raw::call(SYS_close, fd);
  return true;
}

bool send_to_syslog(int type, const char* text) {
  const long fd = raw::call(SYS_socket, AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (fd < 0) return false;
  const sockaddr_un address = {AF_UNIX, _PATH_LOG};
  const Line line("<", LOG_DAEMON | LOG_NOTICE, ">coshim[", raw::call(SYS_getpid), "]: ", text);
  const size_t size = std::strlen(line.c_str()) + (type == SOCK_STREAM);  // There a zero ends the record.
  const bool is_sent = raw::call(SYS_connect, fd, &address, sizeof address) == 0 &&
                       raw::call(SYS_sendto, fd, line.c_str(), size, MSG_NOSIGNAL) > 0;
  raw::call(SYS_close, fd);
  return is_sent;
}

bool write_to_log(const char* text) {
  const char* log = settings().log;
  if (log[0] == '\0' || has_seccomp_filter()) return false;
  if (log[0] == '/') return append_to_file(log, text);
  return !find_obstacle_in_filter(Need::kSyslog) &&
         (send_to_syslog(SOCK_DGRAM, text) || send_to_syslog(SOCK_STREAM, text));
}

}  // namespace

void remember_standard_error() {
  if (!standard_error) standard_error = identify_standard_error();
}

std::array<long, 7> calls_for_output() {
  std::array<long, 7> calls = {SYS_getpid,         SYS_openat,          SYS_close, status_call(),
                               SYS_rt_sigprocmask, SYS_rt_sigtimedwait, SYS_write};
  if (settings().stats[0] == '\0') std::fill_n(calls.begin(), 3, SYS_write);
  return calls;
}

void log_message(const char* text) {
  if (!is_silenced && !write_to_log(text) && has_room(STDERR_FILENO) && is_standard_error_unchanged())
    Line("coshim: ", text).write_to(STDERR_FILENO);
}

}  // namespace coshim
