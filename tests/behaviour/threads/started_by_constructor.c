// The first thread may start, run and be joined while dlopen holds the loader's lock.
#include <dlfcn.h>

#include "tests/behaviour/harness.h"

int main(void) {
  void* plugin = dlopen(PLUGIN, RTLD_NOW);
  CHECK(plugin);
  CHECK_EQ(*(int*)dlsym(plugin, "plugin_is_ready"), 1);
}
