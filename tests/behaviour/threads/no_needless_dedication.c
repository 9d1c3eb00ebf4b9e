// Asking about a thread's kernel state, or setting its timer slack, gives it no kernel thread.
#include <sys/fsuid.h>
#include <sys/personality.h>

#include "tests/behaviour/harness.h"

static void test(void) {
  CHECK_EQ(setfsuid(-1), geteuid());
  CHECK_EQ(setfsgid(-1), getegid());
  CHECK_OK(personality(0xffffffff));
  CHECK_0(prctl(PR_SET_TIMERSLACK, 1234));
  CHECK_EQ(prctl(PR_GET_TIMERSLACK), 1234);
  start_runtime();
}

int main(void) { on_new_and_main_thread(test); }
