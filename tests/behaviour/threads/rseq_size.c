// glibc's __rseq_size is 0 unless the thread's area is registered.
#include <dlfcn.h>
#include <linux/rseq.h>

#include "tests/behaviour/harness.h"

static void test(void) {
  const unsigned* size = dlsym(RTLD_DEFAULT, "__rseq_size");
  const long* offset = dlsym(RTLD_DEFAULT, "__rseq_offset");
  if (!size) skip("needs glibc 2.35");
  const struct rseq* area = (struct rseq*)((char*)__builtin_thread_pointer() + *offset);
  CHECK(*size == 0 || (int)area->cpu_id >= 0);
}

int main(void) { on_new_and_main_thread(test); }
