// A thread that no hook has seen is running libc's code before the first pthread_create.
#include <dlfcn.h>
#include <threads.h>

#include "tests/behaviour/harness.h"

static int ends[2];

static int reader(void* unused) {
  CHECK_READS(ends[0], "x");
  return unused != NULL;
}

int main(void) {
  unix_pair(ends);
  thrd_t thread;
  __typeof__(thrd_create)* create = dlsym(dlopen("libc.so.6", RTLD_LAZY), "thrd_create");
  CHECK_EQ(create(&thread, reader, NULL), thrd_success);
  CHECK_READ_WAITS(ends[1], ends[0]);
  put_later(ends[1]);
  CHECK_EQ(thrd_join(thread, NULL), thrd_success);
}
