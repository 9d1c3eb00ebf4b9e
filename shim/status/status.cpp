#include "shim/status/status.h"

#include <fcntl.h>

#include <cstring>
#include <utility>

#include "asm/syscall.h"
#include "shim/status/host.h"
#include "shim/status/log.h"

namespace coshim {
namespace {

const char* name_of(Mode mode) {
  static constexpr char kNames[][8] = {"idle", "threads", "overlap", "queue", "native"};
  return kNames[static_cast<int>(mode)];
}

template <class Select>
uint64_t sum_over_loops(Select select) {
  uint64_t total = 0;
  for (const CountedLoop* loop = status.last_loop; loop; loop = loop->counted_before)
    total += select(loop->counts).get();
  return total;
}

void write_lines(int fd) {
  Line("mode ", name_of(status.mode)).write_to(fd);
  if (status.reason[0] != '\0') Line("reason ", status.reason).write_to(fd);
#define COSHIM_WRITE(name) Line(#name " ", status.name.load()).write_to(fd);
  COSHIM_COUNTERS(COSHIM_WRITE)
#undef COSHIM_WRITE
#define COSHIM_WRITE(name) \
  Line(#name " ", sum_over_loops([](auto& counts) -> auto& { return counts.name; })).write_to(fd);
  COSHIM_LOOP_COUNTERS(COSHIM_WRITE)
#undef COSHIM_WRITE
}

void keep_reason(const Line& line) {
  const size_t length = strnlen(line.c_str(), sizeof status.reason - 1);
  *static_cast<char*>(mempcpy(status.reason, line.c_str(), length)) = '\0';
}

}  // namespace

constinit Status status;

CountedLoop::CountedLoop(Environment& environment) : Loop(environment), counted_before(status.last_loop) {
  while (!status.last_loop.compare_exchange_weak(counted_before, this)) {
  }
}

const Settings& settings() {
  alignas(Settings) static char storage[sizeof(Settings)];
  static Settings* loaded = nullptr;
  if (!loaded) {
    loaded = new (storage) Settings;
    read_settings(*loaded, [](const char* variable, const char* value, const char* allowed) {
      say("ignoring ", variable, "='", value, "': expected ", allowed);
    });
  }
  return *loaded;
}

void explain_fallback(const Line& line) {
  // A forked child keeps these, and so does not repeat its parent's lines.
  static constinit std::atomic<uint64_t> said[32] = {};
  uint64_t hash = 1;
  for (const char* c = line.c_str(); *c != '\0'; ++c) hash = hash * 131 + *c;
  if (!status.has_reason.exchange(true)) keep_reason(line);
  for (std::atomic<uint64_t>& slot : said) {
    uint64_t earlier = 0;
    if (slot.compare_exchange_strong(earlier, hash)) return say(line.c_str());
    if (earlier == hash) return;
  }
}

void revise_fallback(const Line& line) {
  keep_reason(line);
  say(line.c_str());
}

void go_native(const Line& why) {
  status.mode = Mode::kNative;
  explain_fallback(Line("running natively: ", why.c_str()));
}

void write_stats() {
  const char* pattern = settings().stats;
  if (pattern[0] == '\0' || is_silenced) return;
  // A child that never ran a coroutine must not overwrite its parent's figures.
  if (status.is_forked_copy && status.mode == Mode::kIdle && !std::strstr(pattern, "%p")) return;
  static constinit Lock lock;
  static char path[PATH_MAX];
  const Guard guard(lock);
  if (!expand_stats_path(pattern, raw::call(SYS_getpid), path)) return say("COSHIM_STATS is too long");
  const auto open = [] {
    return raw::call(SYS_openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  };
  long fd = open();
  if (fd == -EMFILE) {
    // The process is ending, so it no longer needs its soft limit or the runtime's descriptors.
    rlimit64 limit = limit_of(RLIMIT_NOFILE);
    if (std::exchange(limit.rlim_cur, limit.rlim_max) == limit.rlim_max)
      raw::call(SYS_close, PrivateFd::first_from(0));
    raw::call(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, nullptr);
    fd = open();
  }
  if (fd < 0) return say("cannot write statistics to ", path, ": ", strerrordesc_np(-fd));
  write_lines(fd);
  raw::call(SYS_close, fd);
}

void reset_status_in_child() {
  new (&status) Status;
  status.is_forked_copy = true;
}

}  // namespace coshim
