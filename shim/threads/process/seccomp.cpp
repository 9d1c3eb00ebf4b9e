#include "shim/threads/process/seccomp.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>

#include "core/memory.h"
#include "shim/threads/pool.h"
#include "shim/threads/process/dedication.h"
#include "shim/x86_64/machine.h"

namespace coshim::threads {
namespace {

// What the runtime needs in order to wait, wake and signal. None opens, sends or executes anything.
// Where an argument is given, the call is allowed with that value only.
struct Need {
  uint32_t number;
  int argument = -1;
  uint32_t value = 0;
};

constexpr Need kNeeds[] = {
    {SYS_futex},
    {SYS_epoll_ctl},
    {SYS_epoll_pwait},
    {SYS_epoll_pwait2},
    {SYS_ppoll},
    {SYS_timerfd_settime},
    {SYS_signalfd4},
    {SYS_rt_sigtimedwait},
    {SYS_rt_sigpending},
    {SYS_rt_sigprocmask},
    {SYS_rt_sigaction},
    {SYS_rt_sigreturn},
    {SYS_sigaltstack},
    {SYS_sched_yield},
    {SYS_clock_gettime},
    {SYS_getrusage},
    {SYS_getpid},
    {SYS_gettid},
    {SYS_getuid},
    {SYS_munmap},
    {SYS_exit},
    {SYS_set_robust_list},
    {SYS_prlimit64, 2, 0},
    {SYS_mmap, 2, PROT_READ | PROT_WRITE},
    {SYS_mprotect, 2, PROT_NONE},
    {SYS_madvise, 2, kMadviseGuardInstall},
    {SYS_prctl, 0, PR_SET_SYSCALL_USER_DISPATCH},
    {SYS_clone, 0, pool::kKernelThreadFlags},
    {SYS_tgkill, 2, kNudgeSignal},
};

class Preamble {
 public:
  // Allows kNeeds from the runtime's own call sites. The program's calls are made from another.
  Preamble() {
    const auto sites = machine::runtime_call_sites();
    load(offsetof(seccomp_data, arch));
    leave_unless(machine::kAuditArchitecture);
    load(offsetof(seccomp_data, instruction_pointer) + 4);
    leave_unless(sites[0] >> 32);
    load(offsetof(seccomp_data, instruction_pointer));
    for (size_t i = 0; i < sites.size(); ++i) add(BPF_JMP | BPF_JEQ, sites[i], sites.size() - i, 0);
    exits_[exit_count_++] = size_;
    add(BPF_JMP | BPF_JA, 0);
    for (const Need& need : kNeeds) {
      load(offsetof(seccomp_data, nr));
      add(BPF_JMP | BPF_JEQ, need.number, 0, need.argument < 0 ? 1 : 3);
      if (need.argument >= 0) {
        load(offsetof(seccomp_data, args) + 8 * need.argument);
        add(BPF_JMP | BPF_JEQ, need.value, 0, 1);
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

  sock_filter code_[16 + 5 * std::size(kNeeds)] = {};
  size_t size_ = 0;
  size_t exits_[3] = {};
  size_t exit_count_ = 0;
};

}  // namespace

long sys_seccomp(Thread& self, const Call& call) {
  const bool by_prctl = call.number == SYS_prctl;
  const bool is_filter =
      by_prctl ? call.get<int>(1) == SECCOMP_MODE_FILTER : call.get<int>(0) == SECCOMP_SET_MODE_FILTER;
  sock_fprog program{};
  // libseccomp probes for features with calls that are bound to fail.
  if (is_filter ? !copy_in(program, call.get<void*>(2))
                : !by_prctl && (call.get<int>(0) != SECCOMP_SET_MODE_STRICT || call.get<int>(1) != 0)) {
    return self.kernel_call(call);
  }
  constexpr const char* kWhat = "has a seccomp filter";
  if (!is_filter || program.len == 0) return call_on_own_kernel_thread(self, call, kWhat);
  const Array<Preamble> preamble(1);
  const size_t extra = preamble ? preamble[0].code().size() : 0;
  const Array<sock_filter> code(extra + program.len);
  if (!preamble || !code) return -ENOMEM;
  std::ranges::copy(preamble[0].code(), code.begin());
  if (!coshim_user_copy(&code[extra], program.filter, program.len * sizeof(sock_filter))) return -EFAULT;
  program = {static_cast<uint16_t>(std::min<size_t>(extra + program.len, UINT16_MAX)), code.begin()};
  const long result = call_on_own_kernel_thread(self, call.with(2, &program), kWhat);
  if (result == 0 && !by_prctl && (call.get<unsigned>(1) & SECCOMP_FILTER_FLAG_TSYNC))
    all_threads_filtered = true;
  return result;
}

}  // namespace coshim::threads
