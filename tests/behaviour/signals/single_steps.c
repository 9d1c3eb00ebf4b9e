// A thread that traps after each instruction gets through libc's calls.
#include "tests/behaviour/harness.h"

static void flip_trap_flag(void) {
  __asm__ volatile("sub $128, %%rsp; pushf; xorl $0x100, (%%rsp); popf; lea 128(%%rsp), %%rsp" ::
                       : "cc", "memory");
}

static void step(void) {
  const pid_t parent = getppid(), self = gettid();
  usleep(1);
  signals_seen = 0;
  flip_trap_flag();
  const bool is_right = getppid() == parent && usleep(1000) == 0 && gettid() == self;
  flip_trap_flag();
  CHECK(is_right);
  CHECK_GE(signals_seen, 10);
}

int main(void) {
  handle(SIGTRAP, record_signal, 0);
  on_new_and_main_thread(step);
}
