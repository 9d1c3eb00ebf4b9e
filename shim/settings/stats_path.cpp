// The patterns that name the statistics file and the log.
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "shim/settings/settings.h"

namespace coshim {
namespace {

constexpr pid_t kLargestPid = 4 << 20;  // proc(5): the ceiling of pid_max

class PathWriter {
 public:
  explicit PathWriter(char (&out)[PATH_MAX]) : out_(out) {}

  void put(char c) {
    if (length_ < PATH_MAX) out_[length_++] = c;
  }
  void put_number(unsigned number) {
    if (number >= 10) put_number(number / 10);
    put(static_cast<char>('0' + number % 10));
  }
  bool finish() {
    if (length_ == PATH_MAX) return abandon();
    out_[length_] = '\0';
    return true;
  }
  bool abandon() {
    out_[0] = '\0';
    return false;
  }

 private:
  char* out_;
  size_t length_ = 0;
};

// Asks the kernel directly, because getcwd(3) allocates when the path is too long.
bool working_directory(char (&out)[PATH_MAX]) {
  const int saved_errno = errno;
  const bool found = syscall(SYS_getcwd, out, sizeof out) > 0 && out[0] == '/';
  errno = saved_errno;
  return found;
}

}  // namespace

bool expand_stats_path(const char* pattern, pid_t pid, char (&out)[PATH_MAX]) {
  PathWriter path(out);
  for (const char* c = pattern; *c != '\0'; ++c) {
    if (*c != '%' || *++c == '%') {
      path.put(*c);
    } else if (*c == 'p') {
      path.put_number(pid);
    } else {
      return path.abandon();
    }
  }
  return path.finish();
}

bool resolve_stats_pattern(const char* pattern, char (&out)[PATH_MAX]) {
  char absolute[PATH_MAX];
  char scratch[PATH_MAX];
  PathWriter path(absolute);
  if (pattern[0] != '/') {
    if (!working_directory(scratch)) return false;
    for (const char* c = scratch; *c != '\0'; ++c) {
      if (*c == '%') path.put('%');
      path.put(*c);
    }
    if (scratch[1] != '\0') path.put('/');
  }
  for (const char* c = pattern; *c != '\0'; ++c) path.put(*c);
  if (!path.finish() || !expand_stats_path(absolute, kLargestPid, scratch)) return false;

  const size_t length = strlen(absolute);
  if (absolute[length - 1] == '/') return false;
  memcpy(out, absolute, length + 1);
  return true;
}

}  // namespace coshim
