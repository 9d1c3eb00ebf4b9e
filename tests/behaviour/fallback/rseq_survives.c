// A process that stays native keeps the rseq area that glibc has registered.
#include <dlfcn.h>
#include <linux/rseq.h>
#include <stddef.h>

#include "tests/behaviour/harness.h"

int main(void) {
  enum { kSetMdwe = 65, kRefuseExecGain = 1 };
  const ptrdiff_t* offset = dlsym(RTLD_DEFAULT, "__rseq_offset");
  const unsigned* size = dlsym(RTLD_DEFAULT, "__rseq_size");
  if (!size || !*size) skip("no rseq");
  if (prctl(kSetMdwe, kRefuseExecGain, 0, 0, 0)) skip("no PR_SET_MDWE");
  start_runtime();
  const volatile struct rseq* area = (struct rseq*)((char*)__builtin_thread_pointer() + *offset);
  CHECK_GE((int)area->cpu_id, 0);
  CHECK_NE(*size, 0);
}
