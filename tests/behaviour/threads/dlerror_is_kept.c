// The first use of a hooked function does not clear the message that dlerror has waiting.
#include <dlfcn.h>

#include "tests/behaviour/harness.h"

static void locks(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  CHECK_0(pthread_mutex_lock(&mutex));
  CHECK_0(pthread_mutex_unlock(&mutex));
}

static void expect_message_after(Action action) {
  CHECK(!dlopen("./absent.so", RTLD_NOW));
  action();
  const char* message = dlerror();
  CHECK(message && strstr(message, "absent.so"));
}

int main(void) {
  expect_message_after(locks);
  expect_message_after(settle);
  start_runtime();
  CHECK(!dlerror());
  expect_message_after(start_runtime);
}
