#include "shim/threads/dispatch.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/io_uring.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "core/memory.h"
#include "shim/io/descriptor.h"
#include "shim/io/polling.h"
#include "shim/status/memory_map.h"
#include "shim/threads/futex/futex.h"
#include "shim/threads/futex/shared_mutex.h"
#include "shim/threads/identity/identity.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/stacks.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

constexpr char kUsesRing[] = "uses an io_uring";

// `is_own` is for a call that ties the ring to the caller's kernel thread. Submitting does: a completion
// interrupts whatever that kernel thread is doing, and its end cancels the requests.
long use_ring(Thread& self, const Call& call, Handler* handler, bool is_own) {
  if (is_own && !keeps_kernel_thread(self) && dedicate_alone(self, self.id, kUsesRing) < 0)
    pool::retire_nobody();
  const long result = handler(self, call);
  // The ring is another kernel thread's: the first one's, if the main thread made it before the runtime
  // began.
  const bool may_be_mains = result == -EEXIST && self.id == table.process_id() && !self.worker().is_dedicated;
  return may_be_mains && dedicate_alone(self, self.id, kUsesRing) > 0 ? handler(self, call) : result;
}

// A database's many threads each submit now and then, and do not wait. That is worth no kernel thread.
bool may_submit_on_monitor(Thread& self, const Call& enter_call) {
  constexpr uint32_t kMostSubmissions = 1024;
  return !self.worker().is_dedicated && enter_call.get<unsigned>(3) == 0 &&
         is_ordinary_ring(enter_call.get<int>(0)) && self.ring_submissions++ < kMostSubmissions;
}

// Closing a ring interrupts the kernel thread that made it, which does the monitor no harm.
long make_ring(Thread& self, const Call& call, unsigned flags) {
  constexpr unsigned kHasOnlyRegisteredIndex = 1 << 15;
  if (flags & IORING_SETUP_SINGLE_ISSUER)
    return call_on_own_kernel_thread(self, call, "has an io_uring that only it may use");
  if (flags & kHasOnlyRegisteredIndex) return use_ring(self, call, serve_io, true);
  return self.worker().is_dedicated ? self.kernel_call(call)
                                    : run_on_monitor(self, [&] { return call.make(); });
}

}  // namespace

void start_deferring() {
  io::Burst::forget_parents();
  MemoryMap map;
  if (!map.is_open()) io::stop_holding();
  while (const auto mapping = map.next()) {
    if (mapping->is_shared && (mapping->is_writable || mapping->is_memory)) io::stop_holding();
  }
}

long serve_io(Thread& self, const Call& call) {
  if (self.worker().has_own_descriptors) return io::sys_in_other_table(self, call);
  if (!may_park(self)) return io::dispatch_blocking(self, call);
  const long result = io::dispatch(self, call);
  // A filter that came during the wait may have refused the runtime's way of making the call.
  return result == -ENOSYS && !may_park(self) ? -kRestartAlways : result;
}

long serve_reading(Thread& self, const Call& call) {
  if (only_passes_on<serve_reading>()) [[likely]]
    return serve_io(self, call);
  return with_signals_for_signalfd(self, call, serve_io);
}

long serve_with_mask(Thread& self, const Call& call) { return with_call_mask(self, call, serve_reading); }

long serve_select(Thread& self, const Call& call) {
  const Call bounded = call.with(0, io::select_limit(call.get<int>(0)));
  return call.number == SYS_pselect6 ? serve_with_mask(self, bounded) : serve_reading(self, bounded);
}

long serve_then_route_signals(Thread& self, const Call& call) {
  return then_route_signals(self, serve_io(self, call));
}

long serve_epoll_ctl(Thread& self, const Call& call) {
  const int member = call.get<int>(2);
  if (call.get<int>(1) != EPOLL_CTL_ADD || may_be_filtered(self) || self.worker().has_own_descriptors)
    return serve_io(self, call);
  const auto is_ordinary = [](const io::DescriptorRef& known) {
    return known && known->kind != io::Kind::kOther;
  };
  if (is_ordinary(io::DescriptorTable::find(member)) || !io::may_report_once(member))
    return serve_io(self, call);
  return io::DescriptorTable::retry_without_nesting(call, self.environment().poller());
}

long serve_wait(Thread& self, const Call& call) {
  const long result = serve_io(self, call);
  // Even with no handler: an ignored SIGCHLD must be gone before the thread can block it.
  if (result >= 0 || handled_signals != 0) route_signals(self.loop);
  return_kernel_thread(self);
  return result;
}

long serve_sleep(Thread& self, const Call& call) {
  if (call.get<clockid_t>(0) >= 0) return serve_io(self, call);
  const KernelClock clock = kernel_clock_for(self, call.get<clockid_t>(0));
  timespec time{};
  const bool is_moved =
      (call.get<int>(1) & TIMER_ABSTIME) && copy_in(time, call.get<void*>(2)) && clock.translate(time);
  return serve_io(self, call.with(0, clock.id).with(2, is_moved ? &time : call.get<timespec*>(2)));
}

long serve_fcntl(Thread& self, const Call& call) {
  const int command = call.get<int>(1);
  if (const auto result = serve_owner_command(call)) return *result;
  if (command == F_SETLEASE || command == F_NOTIFY || (command == F_SETFL && (call.get<int>(2) & O_ASYNC))) {
    // Setting the flags again changes nothing, and lets io/ see them.
    if (const auto result = start_file_signals(self, call); result && command != F_SETFL) return *result;
  }
  return serve_io(self, call);
}

long serve_ioctl(Thread& self, const Call& call) {
  pid_t owner = 0;
  switch (call.get<unsigned>(1)) {
    case FIOASYNC:
      if (const auto result = start_file_signals(self, call)) return *result;
      break;
    case FIOSETOWN:
    case SIOCSPGRP:
      if (copy_in(owner, call.get<void*>(2)) && ThreadTable::is_invented(owner))
        return serve_fcntl(self, Call::of(SYS_fcntl, call.get<int>(0), F_SETOWN, owner));
      break;
    // These signal a terminal's foreground job.
    case TIOCSWINSZ:
    case TIOCSIG:
    case TIOCNOTTY:
    case TIOCVHANGUP:
      return serve_then_route_signals(self, call);
    default:
      break;
  }
  return serve_io(self, call);
}

// The only thread has nobody to hide its descriptors from, and the runtime's must stay in one table.
long serve_close_range(Thread& self, const Call& call) {
  constexpr unsigned kKnownFlags = CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC;
  const auto flags = call.get<unsigned>(2);
  const bool is_valid = call.get<unsigned>(0) <= call.get<unsigned>(1) && !(flags & ~kKnownFlags);
  if (is_valid && (flags & CLOSE_RANGE_UNSHARE) && table.size() > 1) {
    if (const long error = sys_unshare(self, Call::of(SYS_unshare, CLONE_FILES))) return error;
  }
  return serve_io(self, call);
}

long sys_io_uring_setup(Thread& self, const Call& call) {
  io_uring_params parameters{};
  if (!copy_in(parameters, call.get<void*>(1))) return self.kernel_call(call);
  io::Descriptor::invalidate_all();
  if (parameters.flags & IORING_SETUP_SQPOLL) io::Descriptor::invalidate_always();
  const long result = make_ring(self, call, parameters.flags);
  if (result >= 0 && copy_in(parameters, call.get<void*>(1))) note_ring(result, parameters, self.loop);
  return result;
}

long sys_io_uring_enter(Thread& self, const Call& call) {
  const bool submits = call.get<unsigned>(1) != 0;
  if (submits) {
    io::Descriptor::invalidate_all();
    look_for_futex_requests(call, self.loop);
  }
  if (submits && may_submit_on_monitor(self, call)) return run_on_monitor(self, [&] { return call.make(); });
  return use_ring(self, call, serve_with_mask,
                  submits || (call.get<unsigned>(3) & IORING_ENTER_REGISTERED_RING));
}

long sys_io_uring_register(Thread& self, const Call& call) {
  constexpr unsigned kByRegisteredRing = 1U << 31;
  const auto opcode = call.get<unsigned>(1);
  return use_ring(self, call, serve_io,
                  (opcode & kByRegisteredRing) || opcode == IORING_REGISTER_ENABLE_RINGS ||
                      opcode == IORING_REGISTER_RING_FDS || opcode == IORING_UNREGISTER_RING_FDS);
}

long sys_getpid(Thread& self, const Call& call) {
  return may_park(self) ? table.process_id() : self.kernel_call(call);
}

long sys_sched_yield(Thread& self, const Call& call) {
  if (self.loop->has_slot()) self.give_way();
  return self.environment().has_queued_work() ? 0 : call.make();
}

namespace {

[[gnu::always_inline]] inline long run_handler(Thread& self, const Call& call) {
  switch (call.number) {  // NOLINTBEGIN(bugprone-branch-clone): rows share handlers.
#define HANDLED(name, arguments, blocking, traits, io_handler, handler) \
  case nr::name:                                                        \
    return handler(self, call);
#include "shim/syscalls/table.inc"
    case kSysIdForMutex:
      return sys_id_for_mutex(self, call);
    default:
      if (syscalls::has(call.number, syscalls::kSets)) return call_unfamiliar(self, call);
      return syscalls::row_of(call.number).find('p') >= 0 ? serve_path(self, call) : serve_io(self, call);
  }  // NOLINTEND(bugprone-branch-clone)
}

// Most programs ask about a file before they read it, which saves the runtime the same question.
[[gnu::noinline]] long serve_status(Thread& self, const Call& call) {
  const bool has_path = call.number == SYS_newfstatat;
  char first = 0;
  if (!may_park(self) || (has_path && (!copy_in(first, call.get<void*>(1)) || first != 0)))
    return serve_path(self, call);
  const uintptr_t stamp = io::DescriptorTable::stamp_of(call.get<int>(0));
  const long result = serve_path(self, call);
  struct stat64 file {};
  if (result == 0 && copy_in(file, call.get<void*>(has_path ? 2 : 1)) && S_ISREG(file.st_mode))
    io::DescriptorTable::learn_from_status(call.get<int>(0), stamp, file);
  return result;
}

// For an mmap. mprotect can add the right to write, unless the file is open only for reading.
bool may_write_to_shared_memory(const Call& call) {
  return (call.get<int>(3) & MAP_SHARED) &&
         ((call.get<int>(3) & MAP_ANONYMOUS) ||
          (raw::call(SYS_fcntl, call.get<int>(4), F_GETFL) & O_ACCMODE) != O_RDONLY);
}

// Kept stacks and the allocator's reserve count towards the program's limits, so they make way.
[[gnu::noinline]] long serve_growth(Thread& self, const Call& call) {
  const long result = run_handler(self, call);
  if (call.number == SYS_brk ? result >= call.get<long>(0) : result != -ENOMEM) return result;
  trim_stacks(kNever);
  trim_reserve(table.size());
  return run_handler(self, call);
}

// All address space counts towards RLIMIT_MEMLOCK. So if need be the allocator's reserve is left out, by
// making it anew between the two halves of the call.
[[gnu::noinline]] long lock_all_memory(Thread& self, const Call& call) {
  const int flags = call.get<int>(0);
  long result = self.kernel_call(call);
  if (result != -ENOMEM) return result;
  trim_reserve(0);
  result = call.with(0, flags & ~MCL_FUTURE).make();
  reserve_blocks(table.size());
  return result == 0 && (flags & MCL_FUTURE) ? call.with(0, flags & ~MCL_CURRENT).make() : result;
}

}  // namespace

long serve(Thread& self, const Call& call) {
  io::before_call(self, call);
  switch (call.number) {
    case SYS_fstat:
    case SYS_newfstatat:
      return serve_status(self, call);
    case SYS_mlockall:
      trim_stacks(kNever);
      note_altered(nullptr, SIZE_MAX);
      return lock_all_memory(self, call);
    case SYS_mmap:
      if (io::Deferred::may_hold && may_write_to_shared_memory(call)) io::stop_holding();
      if (call.get<int>(3) & MAP_FIXED) note_altered(call.get<char*>(0), call.get<size_t>(1));
      return serve_growth(self, call);
    case SYS_mremap:
      if (call.get<int>(3) & MREMAP_FIXED) note_altered(call.get<char*>(4), call.get<size_t>(2));
      [[fallthrough]];
    case SYS_mlock:
    case SYS_mlock2:
    case SYS_munlock:
    case SYS_mbind:
    case SYS_pkey_mprotect:
    case nr::mseal:
      note_altered(call.get<char*>(0), call.get<size_t>(1));
      [[fallthrough]];
    case SYS_brk:
    case SYS_mprotect:
    case SYS_shmat:
      return serve_growth(self, call);
    default:
      return run_handler(self, call);
  }
}

}  // namespace coshim::threads
