// Libraries come and go while threads run. Each thread gets its own copy of their thread-local data.
#include <dlfcn.h>

#include "tests/behaviour/harness.h"

static void use_plugin(long index) {
  for (int round = 0; round < 10; round++) {
    void* plugin = dlopen(PLUGIN, index % 2 ? RTLD_NOW : RTLD_LAZY);
    CHECK(plugin);
    long (*count_call)(void) = dlsym(plugin, "count_call");
    long (*own_gettid)(void) = dlsym(plugin, "own_gettid");
    const long before = count_call();
    usleep(100);
    CHECK_EQ(count_call(), before + 1);
    CHECK_EQ(own_gettid(), gettid());
    CHECK_0(dlclose(plugin));
    usleep(100 * index);
  }
}

int main(void) {
  in_parallel(4, use_plugin);
  join(spawn_with(use_plugin, 0));
}
