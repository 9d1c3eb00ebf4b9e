// A program that has found glibc's rseq area may count on it for good.
#include <linux/rseq.h>

#include "tests/behaviour/harness.h"

extern const long __rseq_offset __attribute__((weak));
extern const unsigned __rseq_size __attribute__((weak));

static void test(void) {
  const struct rseq* area = (struct rseq*)((char*)__builtin_thread_pointer() + __rseq_offset);
  CHECK_GE((int)area->cpu_id, 0);
}

int main(void) {
  if (!&__rseq_size || __rseq_size == 0) skip("glibc has registered no area");
  on_new_and_main_thread(test);
}
