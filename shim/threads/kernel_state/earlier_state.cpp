// The main thread leaves its kernel thread when the runtime starts. Most of what the kernel keeps there is
// inherited by the workers. Keys and rings are found again, since a call that needs them gives the main
// thread that kernel thread back. What is left acts without any call, and keeps the process native.
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <cctype>
#include <span>
#include <string_view>

#include "core/message.h"
#include "shim/io/descriptor.h"
#include "shim/status/host.h"
#include "shim/status/text_file.h"
#include "shim/threads/kernel_state/directory.h"
#include "shim/threads/kernel_state/kernel_state.h"

namespace coshim::threads {
namespace {

using namespace std::string_view_literals;

// See proc_pid_timers(5). A CPU clock's id is negative, and has bit 2 set if it is a thread's.
bool has_timer_of_thread() {
  constexpr std::string_view kClock = "ClockID: ";
  TextFile timers("/proc/self/timers");
  while (const auto line = timers.next_line()) {
    clockid_t clock = 0;
    if (line->starts_with(kClock)) std::from_chars(line->begin() + kClock.size(), line->end(), clock);
    if (clock == CLOCK_THREAD_CPUTIME_ID || (clock < 0 && (clock & 4)) || line->find("/tid.") != line->npos)
      return true;
  }
  return false;
}

// See proc_pid_fdinfo(5).
bool has_member_that_reports_once(int epoll_set) {
  TextFile info(Line("/proc/self/fdinfo/", epoll_set).c_str());
  while (const auto line = info.next_line()) {
    if (!line->starts_with("tfd:")) continue;
    int member = -1;
    std::from_chars(std::find_if(line->begin(), line->end(), isdigit), line->end(), member);
    if (io::may_report_once(member)) return true;
  }
  return false;
}

void examine_descriptor(long folder, int fd, EarlierState& state) {
  char target[32] = {};
  raw::call(SYS_readlinkat, folder, Line(fd).c_str(), target, sizeof target - 1);
  if (target == "anon_inode:[perf_event]"sv) state.obstacle = "the program has a performance counter";
  if (target == "anon_inode:[eventpoll]"sv && has_member_that_reports_once(fd))
    state.has_set_that_must_not_nest = true;
  f_owner_ex owner{};
  raw::call(SYS_fcntl, fd, F_GETOWN_EX, &owner);
  if (owner.pid == 0 || owner.pid != raw::call(SYS_getpid)) return;
  if (owner.type == F_OWNER_TID) state.obstacle = "the program has a descriptor that signals its main thread";
  if (raw::call(SYS_fcntl, fd, F_GETFL) & O_ASYNC) state.signals_itself = true;
}

void examine_descriptors(EarlierState& state) {
  const long folder = raw::call(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  char entries[1024];
  for (long size = 0; (size = raw::call(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
    for (long at = 0; at < size;) {
      const auto& entry = *reinterpret_cast<const DirectoryEntry*>(entries + at);
      if (const int fd = entry.number(SYS_getdents64); fd >= 0) examine_descriptor(folder, fd, state);
      at += entry.length;
    }
  }
  raw::call(SYS_close, folder);
}

// Such code may have learnt already that glibc registers an area for each thread. librseq looks glibc's
// symbol up by name, and exports one of its own without the underscores.
int names_rseq_area(dl_phdr_info* object, size_t, void*) {
  uintptr_t start = 0;
  size_t size = 0;
  for (const auto& header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (header.p_type != PT_DYNAMIC) continue;
    for (auto* entry = reinterpret_cast<ElfW(Dyn)*>(object->dlpi_addr + header.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_STRTAB) start = entry->d_un.d_ptr;
      if (entry->d_tag == DT_STRSZ) size = entry->d_un.d_val;
    }
  }
  // The loader relocates only a section that it can write.
  if (start < object->dlpi_addr) start += object->dlpi_addr;
  const auto has = [&](std::string_view name) {
    return memmem(reinterpret_cast<void*>(start), size, name.data(), name.size()) != nullptr;
  };
  return has("rseq_offset\0"sv) && !has("GLIBC_PRIVATE"sv);
}

// The runtime reserves a few MiB, which must not be much of what the program may have. A mapping is refused
// beyond RLIMIT_AS, and beyond RLIMIT_MEMLOCK after mlockall(MCL_FUTURE).
bool is_short_of_memory() {
  constexpr size_t kAmple = 64 << 20;
  const long probe = raw::call(SYS_mmap, nullptr, kAmple, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (!raw::failed(probe)) raw::call(SYS_munmap, probe, kAmple);
  return raw::failed(probe) || limit_of(RLIMIT_DATA).rlim_cur < kAmple;
}

}  // namespace

EarlierState find_earlier_state() {
  EarlierState state;
  examine_descriptors(state);
  if (is_short_of_memory()) state.obstacle = "the program's limits leave it less than 64 MiB";
  if (has_timer_of_thread()) state.obstacle = "the program has a timer for its main thread";
  if (dl_iterate_phdr(names_rseq_area, nullptr) != 0)
    state.obstacle = "the program uses restartable sequences";
  return state;
}

}  // namespace coshim::threads
