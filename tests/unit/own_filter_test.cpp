// Reads random seccomp filters, and holds the answers against the kernel's.
#include <gtest/gtest.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <random>
#include <vector>

#include "shim/hooks/own_filter.h"

namespace coshim::hooks {
namespace {

using Code = std::vector<sock_filter>;

// It lets the process exit, and loads only from the first `words` of the call's description.
Code random_filter(std::minstd_rand& random, unsigned words) {
  const auto below = [&](unsigned limit) { return static_cast<uint8_t>(random() % limit); };
  Code code = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit_group, 0, 1),
               BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  for (unsigned left = 2 + below(8); left > 1; --left) {
    constexpr uint16_t kTests[] = {BPF_JEQ, BPF_JGE, BPF_JGT, BPF_JSET};
    const sock_filter steps[] = {{BPF_LD | BPF_W | BPF_ABS, 0, 0, 4U * below(words)},
                                 {BPF_JMP | BPF_JA, 0, 0, below(left)},
                                 {static_cast<uint16_t>(BPF_JMP | kTests[below(4)]), below(left), below(left),
                                  SYS_getppid - 1U + below(3)}};
    code.push_back(steps[std::min<int>(below(6), 2)]);
  }
  code.push_back(BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW));
  code.push_back(BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM));
  return code;
}

bool kernel_allows(Code& code) {
  const pid_t child = fork();
  if (child == 0) {
    const sock_fprog program = {static_cast<uint16_t>(code.size()), code.data()};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
      abort();
    _exit(syscall(SYS_getppid) < 0);
  }
  int status = 0;
  EXPECT_TRUE(waitpid(child, &status, 0) == child && WIFEXITED(status));
  return status == 0;
}

TEST(OwnFilter, IsExactOnNumbersAndNeverAllowsWhatTheKernelRefuses) {
  std::minstd_rand random(1);
  int allowed = 0;
  for (int round = 0; round < 150; ++round) {
    Code plain = random_filter(random, 2);
    allowed += always_allows(plain, SYS_getppid);
    EXPECT_EQ(always_allows(plain, SYS_getppid), kernel_allows(plain)) << round;
    Code with_arguments = random_filter(random, 8);
    EXPECT_TRUE(!always_allows(with_arguments, SYS_getppid) || kernel_allows(with_arguments)) << round;
  }
  EXPECT_TRUE(allowed > 10 && allowed < 140) << allowed;
}

}  // namespace
}  // namespace coshim::hooks
