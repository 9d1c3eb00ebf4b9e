// A crash reporter's backtrace passes from the handler through the interrupted call to the program.
#include <execinfo.h>

#include "tests/behaviour/harness.h"

static void* _Atomic wanted;
static atomic_int found;
static int ends[2];

HANDLER(trace) {
  void* frames[64];
  const int count = CHECK_LE(backtrace(frames, COUNT(frames)), COUNT(frames) - 1);
  int matches = 0;
  for (int i = 0; i < count; i++) matches += frames[i] == wanted;
  CHECK_EQ(matches, 1);
  ++found;
}

__attribute__((noinline)) static void occupy(long way) {
  wanted = __builtin_return_address(0);
  while (found == way) {
    if (way == 0) read_byte(ends[0]);
    if (way == 1) futex(&found, FUTEX_WAIT_PRIVATE, way, NULL);
    if (way == 2) raise(SIGUSR1);
  }
}

int main(void) {
  backtrace((void* [1]){0}, 1);  // The first call loads the unwinder.
  unix_pair(ends);
  handle(SIGUSR1, trace, 0);
  for (int way = 0; way < 4; way++) {
    wanted = NULL;
    const pthread_t thread = spawn_with(occupy, way);
    AWAIT(wanted);
    settle();
    if (way != 2) CHECK_0(pthread_kill(thread, SIGUSR1));
    AWAIT(found == way + 1);
    if (way == 0) put(ends[1], "x");
    join(thread);
  }
}
