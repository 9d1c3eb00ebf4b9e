// filter.h: a seccomp filter on one call, usually the harmless getppid.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>

#include "tests/behaviour/harness.h"

static inline void filter_call(unsigned number, unsigned verdict, unsigned flags) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, verdict),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  CHECK_0(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  const long result =
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){COUNT(code), code});
  if (result && errno == ENOSYS) skip("no seccomp");
  CHECK_0(result);
}

// Kills the process for any call that is not in the list, which ends with -1.
static inline void allow_only(const int* numbers, unsigned flags) {
  struct sock_filter code[64] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  unsigned short size = 1;
  for (; *numbers >= 0; numbers++) {
    code[size++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, *numbers, 0, 1);
    code[size++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  }
  code[size++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
  CHECK_0(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  CHECK_0(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &(struct sock_fprog){size, code}));
}

static inline void filter_getppid(unsigned verdict, unsigned flags) {
  filter_call(SYS_getppid, verdict, flags);
}

static inline void expect_filtered(void) {
  for (int i = 0; i < 5; i++, usleep(200)) CHECK_FAILS(syscall(SYS_getppid), EDOM);
}

static inline void expect_unfiltered(void) {
  for (int i = 0; i < 5; i++, usleep(200)) CHECK_EQ(syscall(SYS_getppid) == -1, false);
}
