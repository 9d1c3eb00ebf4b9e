// The program inherits a filter that forbids the call numbered FORBIDDEN, which it does not make itself.
// It starts a thread, or with ITERATIVE serves clients in turn. With REFUSED the call fails, and does not
// kill. With FORKED the program is started by a process that has the filter already. With ONLY_THREADS there
// is no clone3, and clone kills unless it starts a thread.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>

#include "tests/behaviour/harness.h"

static int ends[2];

static void echo(void) {
  CHECK_READS(ends[0], "x");
  put(ends[0], "y");
}

static void use_thread(void) {
  unix_pair(ends);
  const pthread_t thread = spawn(echo);
  settle();
  put(ends[1], "x");
  CHECK_READS(ends[1], "y");
  join(thread);
}

static void serve_in_turn(void) {
  const int listener = tcp_listener();
  for (int i = 0; i < 3; i++) {
    ends[1] = tcp_client(listener);
    put(ends[1], "x");
    ends[0] = CHECK_OK(accept(listener, NULL, NULL));
    echo();
    CHECK_0(close(ends[0]));
    CHECK_READS(ends[1], "y");
  }
}

int main(int count, char** arguments) {
  if (count > 1) {
    getenv("ITERATIVE") ? serve_in_turn() : use_thread();
    return 0;
  }
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_STMT(BPF_JMP | BPF_JA, getenv("ONLY_THREADS") ? 0 : 7),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 4),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
      BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, CLONE_THREAD, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, atoi(getenv("FORBIDDEN") ?: "-1"), 0, 1),
      BPF_STMT(BPF_RET | BPF_K, getenv("REFUSED") ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  CHECK_0(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(code), code})) skip("no seccomp");
  const pid_t child = getenv("FORKED") ? CHECK_OK(fork()) : 0;
  if (child) return status_of(child) != 0;
  CHECK_0(execl(arguments[0], arguments[0], "filtered", NULL));
}
