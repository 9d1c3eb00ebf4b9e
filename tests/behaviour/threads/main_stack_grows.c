// The main thread keeps its own growing stack once it is one thread of several.
#include "tests/behaviour/harness.h"

static int descend(int depth) {
  volatile char frame[4096];
  frame[0] = 1;
  if (!depth) sleep_ms(1);
  return (depth ? descend(depth - 1) : 0) + frame[0];
}

int main(void) {
  spawn_blocked(block_forever);
  CHECK_EQ(descend(1000), 1001);
}
