// It is a fork that sheds the program, since an exec would need a file that the server may no longer reach.
#include <algorithm>

#include "shim/queue/helper/process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "shim/arch/arch.h"
#include "shim/queue/helper/session.h"
#include "shim/queue/helper/wakeup.h"
#include "shim/status/host.h"
#include "shim/status/memory_map.h"
#include "shim/status/status.h"

namespace coshim::queue::helper {
namespace {

// A library's zeroed data follows its file. Larger mappings in that place are the program's.
constexpr size_t kLargestLibraryData = 256 << 10;

alignas(16) char own_stack[64 << 10];

struct {
  int listener;
  int rendezvous;
  pid_t master;
  bool must_detach;
} arguments;

// Otherwise each page that the program changes would stay behind here, and each file that it has locked open.
void unmap_program() {
  static uint64_t libraries[2048];
  uint64_t* end = libraries;
  for (MemoryMap map; const auto mapping = map.next();) {
    if (mapping->is_executable && end != std::end(libraries)) *end++ = mapping->inode;
  }
  const uintptr_t needed[] = {reinterpret_cast<uintptr_t>(own_stack), reinterpret_cast<uintptr_t>(libraries),
                              reinterpret_cast<uintptr_t>(arch::thread_pointer())};
  uintptr_t end_of_library = 0;
  for (MemoryMap map; const auto mapping = map.next();) {
    const bool is_library =
        mapping->inode != 0 && (end == std::end(libraries) || std::count(libraries, end, mapping->inode));
    bool is_needed =
        is_library || (mapping->inode == 0 && !mapping->is_writable) ||
        (mapping->inode == 0 && mapping->begin == end_of_library && mapping->size() <= kLargestLibraryData);
    for (const uintptr_t address : needed) is_needed |= address - mapping->begin < mapping->size();
    if (!is_needed) raw::call(SYS_munmap, mapping->begin, mapping->size());
    end_of_library = is_library ? mapping->end : 0;
  }
}

void close_all_but(unsigned first, unsigned second) {
  const auto [low, high] = std::minmax(first, second);
  if (low != 0) raw::call(SYS_close_range, 0, low - 1, 0);
  raw::call(SYS_close_range, low + 1, high - 1, 0);
  if (raw::call(SYS_close_range, high + 1, ~0U, 0) != 0) raw::call(SYS_exit_group, EBADF);
}

[[noreturn]] void run(void*) {
  arch::set_gate_caller(nullptr);
  clock_reader = read_clock_by_call;
  abandon_allocations();
  reset_status_in_child();
  status.mode = Mode::kQueue;
  raw::call(SYS_prctl, PR_SET_NAME, "coshim-queue");
  close_all_but(arguments.listener, arguments.rendezvous);
  wakeup::remember_path(arguments.listener);
  raw::call(SYS_close, arguments.listener);
  raw::call(SYS_chdir, "/");
  unmap_program();
  const long child = arguments.must_detach ? kernel::fork() : 0;
  raw::call(SYS_exit_group,
            child == 0 ? -serve_workers(Fd(arguments.rendezvous), arguments.master) : -std::min(child, 0L));
  __builtin_unreachable();
}

}  // namespace

// The program's waits must never see it. A child that has no exit signal is hidden from them, but an orphan
// is not, so a process that would adopt the orphan keeps the child.
long start_process(int listener, int rendezvous) {
  static constinit long own_child = 0;
  if (!MemoryMap().is_open()) return -ENOENT;
  int adopts_orphans = 0;
  kernel::call(SYS_prctl, PR_GET_CHILD_SUBREAPER, &adopts_orphans);
  arguments = {listener, rendezvous, parent_in_session(),
               adopts_orphans == 0 && kernel::call(SYS_getpid) != 1};
  if (own_child != 0) kernel::call(SYS_wait4, own_child, nullptr, WNOHANG | __WCLONE, nullptr);
  const long child = kernel::fork();
  if (child == 0) coshim_run_on_stack(std::end(own_stack), run, nullptr);
  if (child < 0) return child;
  int result = 0;
  if (arguments.must_detach) kernel::call(SYS_wait4, child, &result, __WCLONE, nullptr);
  own_child = arguments.must_detach ? 0 : child;
  return -WEXITSTATUS(result);
}

}  // namespace coshim::queue::helper
