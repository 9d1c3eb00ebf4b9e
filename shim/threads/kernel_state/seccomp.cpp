// Seccomp filters. A filter is written for the program's calls, not for those that the runtime makes
// in their place, so a thread that has one makes its own calls, on a kernel thread of its own.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>

#include "core/memory.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/table.h"

namespace coshim::threads {
namespace {

// Of the calls that the table marks kOwn, these are allowed with one value of an argument only. So nothing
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
    {SYS_clone, 0, pool::kKernelThreadFlags},
    {SYS_tgkill, 2, kKickSignal},
    {SYS_rt_tgsigqueueinfo, 0, kOwnProcess},
};

constexpr size_t kOwnCalls =
    std::ranges::count_if(syscalls::kRows, [](syscalls::Row row) { return row.traits & syscalls::kOwn; });

class Preamble {
 public:
  // Allows the kOwn calls from the runtime's own call sites. The program's calls are made from another.
  Preamble() {
    const auto sites = arch::runtime_call_sites();
    load(offsetof(seccomp_data, arch));
    leave_unless(arch::kAuditArchitecture);
    load(offsetof(seccomp_data, instruction_pointer) + 4);
    leave_unless(sites[0] >> 32);
    load(offsetof(seccomp_data, instruction_pointer));
    for (size_t i = 0; i < sites.size(); ++i) add(BPF_JMP | BPF_JEQ, sites[i], sites.size() - i, 0);
    exits_[exit_count_++] = size_;
    add(BPF_JMP | BPF_JA, 0);
    for (long number = 0; number < syscalls::kNumbers; ++number) {
      if (!syscalls::has(number, syscalls::kOwn)) continue;
      const auto* only = std::ranges::find(kRestrictions, number, &Restriction::number);
      const bool is_restricted = only != std::end(kRestrictions);
      load(offsetof(seccomp_data, nr));
      add(BPF_JMP | BPF_JEQ, number, 0, is_restricted ? 3 : 1);
      if (is_restricted) {
        load(offsetof(seccomp_data, args) + 8 * only->argument);
        add(BPF_JMP | BPF_JEQ, only->value == kOwnProcess ? table.process_id() : only->value, 0, 1);
      }
      add(BPF_RET, SECCOMP_RET_ALLOW);
    }
    for (const size_t exit : std::span(exits_, exit_count_)) code_[exit].k = size_ - exit - 1;
    add(BPF_LD | BPF_IMM, 0);  // A filter may count on starting with 0.
  }

  std::span<const sock_filter> code() const { return {code_, size_}; }

 private:
  void add(uint16_t operation, uint32_t operand, uint8_t if_true = 0, uint8_t if_false = 0) {
    code_[size_++] = {operation, if_true, if_false, operand};
  }
  void load(uint32_t offset) { add(BPF_LD | BPF_W | BPF_ABS, offset); }
  void leave_unless(uint32_t value) {
    add(BPF_JMP | BPF_JEQ, value, 1, 0);
    exits_[exit_count_++] = size_;
    add(BPF_JMP | BPF_JA, 0);
  }

  sock_filter code_[16 + 5 * kOwnCalls] = {};
  size_t size_ = 0;
  size_t exits_[3] = {};
  size_t exit_count_ = 0;
};

constexpr const char* kWhat = "has a seccomp filter";

// `call` has its program in argument 2.
long install_filter(Thread& self, const Call& call, sock_fprog program) {
  const Array<Preamble> preamble(1);
  const size_t extra = preamble ? preamble[0].code().size() : 0;
  const Array<sock_filter> code(extra + program.len);
  if (!preamble || !code) return -ENOMEM;
  std::ranges::copy(preamble[0].code(), code.begin());
  if (!coshim_user_copy(&code[extra], program.filter, program.len * sizeof(sock_filter))) return -EFAULT;
  program = {static_cast<uint16_t>(std::min<size_t>(extra + program.len, UINT16_MAX)), code.begin()};
  const long result = call_on_own_kernel_thread(self, call.with(2, &program), kWhat);
  if (result >= 0) self.worker().is_filtered = true;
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
