// Seccomp filters. A filter is written for the program's calls, not for those that the runtime makes
// in their place, so a thread that has one makes its own calls, on a kernel thread of its own.
//
// Whatever else the runtime asks for must never get the program killed. So the filter is installed as:
//
//   1. an allow-list, for the few calls that the runtime cannot do without
//   2. the filter with each refusal made ENOSYS, for its other calls, which must all cope with that
//   3. the filter as it was written, for the program's calls
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>

#include "core/memory.h"
#include "shim/io/descriptor.h"
#include "shim/status/host.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/table.h"

namespace coshim::threads {
namespace {

// Of the calls that the table marks kOwn, these are allowed with these values of an argument only. So nothing
// that is allowed opens or executes anything, or sends anything out of the process.
struct Restriction {
  long number;
  int argument;
  uint32_t value;
};

constexpr uint32_t kOwnProcess = UINT32_MAX;

constexpr Restriction kRestrictions[] = {
    {SYS_prlimit64, 2, 0},
    {SYS_mmap, 2, PROT_READ | PROT_WRITE},
    {SYS_mprotect, 2, PROT_NONE},
    {SYS_madvise, 2, kMadviseGuardInstall},
    {SYS_prctl, 0, PR_SET_SYSCALL_USER_DISPATCH},
    {SYS_prctl, 0, PR_SET_NAME},
    {SYS_clone, 0, pool::kKernelThreadFlags},
    {SYS_tgkill, 2, kKickSignal},
    {SYS_rt_tgsigqueueinfo, 0, kOwnProcess},
};

constexpr uint32_t kRefusal = SECCOMP_RET_ERRNO | ENOSYS;

// Writes parts 1 and 2, in at most BPF_MAXINSNS instructions.
class Preamble {
 public:
  Preamble(std::span<const sock_filter> filter, sock_filter* code) : code_(code) {
    const arch::CallSites sites = arch::call_sites();
    load(offsetof(seccomp_data, arch));
    leave_unless(BPF_JEQ, arch::kAuditArchitecture);
    load(offsetof(seccomp_data, instruction_pointer) + 4);
    leave_unless(BPF_JEQ, sites.library.start >> 32);
    add_allow_list(sites);
    load(offsetof(seccomp_data, instruction_pointer));
    for (const uintptr_t site : sites.for_program) leave_if(BPF_JEQ, site);
    add(BPF_ALU | BPF_SUB, sites.library.start);
    leave_if(BPF_JGE, sites.library.end - sites.library.start);
    add_softened(filter);
    for (const size_t exit : std::span(exits_, exit_count_)) code_[exit].k = size_ - exit - 1;
    start_filter();
  }

  size_t size() const { return size_; }

 private:
  void add_allow_list(const arch::CallSites& sites) {
    load(offsetof(seccomp_data, instruction_pointer));
    for (size_t left = std::size(sites.for_runtime); const uintptr_t site : sites.for_runtime)
      add(BPF_JMP | BPF_JEQ, site, left--, 0);
    const size_t skip = size_;
    add(BPF_JMP | BPF_JA, 0);
    for (long number = 0; number < syscalls::kNumbers; ++number) {
      if (!syscalls::has(number, syscalls::kOwn)) continue;
      const size_t values = std::ranges::count(kRestrictions, number, &Restriction::number);
      load(offsetof(seccomp_data, nr));
      add(BPF_JMP | BPF_JEQ, number, 0, values == 0 ? 1 : 3 * values);
      if (values == 0) add(BPF_RET, SECCOMP_RET_ALLOW);
      for (const Restriction& only : kRestrictions) {
        if (only.number != number) continue;
        load(offsetof(seccomp_data, args) + 8 * only.argument);
        add(BPF_JMP | BPF_JEQ, only.value == kOwnProcess ? table.process_id() : only.value, 0, 1);
        add(BPF_RET, SECCOMP_RET_ALLOW);
      }
    }
    code_[skip].k = size_ - skip - 1;
  }

  // Without room for two copies, it refuses everything.
  void add_softened(std::span<const sock_filter> filter) {
    if (size_ + 2 * (1 + filter.size()) > BPF_MAXINSNS) return add(BPF_RET, kRefusal);
    start_filter();
    for (const sock_filter& step : filter) {
      const uint32_t action = step.k & SECCOMP_RET_ACTION_FULL;
      const bool allows = action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
      const bool may_refuse = step.code == (BPF_RET | BPF_A) || (step.code == BPF_RET && !allows);
      may_refuse ? add(BPF_RET, kRefusal) : add(step.code, step.k, step.jt, step.jf);
    }
  }

  void add(uint16_t operation, uint32_t operand, uint8_t if_true = 0, uint8_t if_false = 0) {
    code_[size_++] = {operation, if_true, if_false, operand};
  }
  void load(uint32_t offset) { add(BPF_LD | BPF_W | BPF_ABS, offset); }
  void start_filter() { add(BPF_LD | BPF_IMM, 0); }  // One may count on starting with 0.
  // These go to part 3.
  void leave_if(uint16_t test, uint32_t value, bool outcome = true) {
    add(BPF_JMP | test, value, !outcome, outcome);
    exits_[exit_count_++] = size_;
    add(BPF_JMP | BPF_JA, 0);
  }
  void leave_unless(uint16_t test, uint32_t value) { leave_if(test, value, false); }

  sock_filter* code_;
  size_t size_ = 0;
  size_t exits_[8] = {};
  size_t exit_count_ = 0;
};

constexpr const char* kWhat = "has a seccomp filter";

// The monitor has no filter, unless every thread has.
long duplicate_on_monitor(PrivateFd& copy, int fd) {
  return monitor::run([&] { return copy.duplicate(fd); });
}

// `call` has its program in argument 2.
long install_filter(Thread& self, const Call& call, sock_fprog program) {
  const Array<sock_filter> code(BPF_MAXINSNS + program.len);
  if (!code) return -ENOMEM;
  const std::span<sock_filter> filter(&code[BPF_MAXINSNS], program.len);
  if (!coshim_user_copy(filter.data(), program.filter, filter.size_bytes())) return -EFAULT;
  const size_t extra = Preamble(filter, code.begin()).size();
  std::copy_backward(code.begin(), code.begin() + extra, filter.data());
  program = {static_cast<uint16_t>(std::min<size_t>(extra + program.len, UINT16_MAX)), filter.data() - extra};
  io::DescriptorTable::duplicate_when_refused(duplicate_on_monitor);
  const long result = call_on_own_kernel_thread(self, call.with(2, &program), kWhat);
  if (result < 0) return result;
  self.worker().is_filtered = true;
  note_seccomp_filter();
  return result;
}

// Strict mode has no room for a preamble, so a filter that means the same stands in for it.
long enter_strict_mode(Thread& self) {
  sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, arch::kAuditArchitecture, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_read, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_write, 1, 0),
      BPF_STMT(BPF_RET, SECCOMP_RET_KILL_THREAD),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  };
  if (const long error = call_on_own_kernel_thread(self, Call::of(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1), kWhat))
    return error;
  return install_filter(self, Call::of(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER),
                        {std::size(code), code});
}

}  // namespace

long sys_seccomp(Thread& self, const Call& call) {
  const bool by_prctl = call.number == SYS_prctl;
  const int mode = call.get<int>(by_prctl ? 1 : 0);
  if (by_prctl ? mode == SECCOMP_MODE_STRICT
               : mode == SECCOMP_SET_MODE_STRICT && call.get<int>(1) == 0 && !call.get<void*>(2))
    return enter_strict_mode(self);
  // The rest are questions, or libseccomp's probes for features, which are bound to fail.
  sock_fprog program{};
  if (mode != (by_prctl ? SECCOMP_MODE_FILTER : SECCOMP_SET_MODE_FILTER) ||
      !copy_in(program, call.get<void*>(2)) || program.len == 0)
    return self.kernel_call(call);
  const long result = install_filter(self, call, program);
  if (result == 0 && !by_prctl && (call.get<unsigned>(1) & SECCOMP_FILTER_FLAG_TSYNC))
    process.all_threads_filtered = true;
  return result;
}

}  // namespace coshim::threads
