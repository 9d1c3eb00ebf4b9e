// A conservative collector reads all the private memory that /proc/self/maps lists as writable.
#include "tests/behaviour/harness.h"

int main(void) {
  spawn_blocked(block_forever);
  FILE* maps = fopen("/proc/self/maps", "r");
  long pages = 0;
  for (char line[512]; fgets(line, sizeof line, maps);) {
    if (!strstr(line, " rw-p 00000000 00:00 0 ")) continue;
    char* rest;
    const uintptr_t begin = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);
    for (uintptr_t page = begin; page < end; page += 4096, pages++) (void)*(volatile char*)page;
  }
  CHECK_GE(pages, 4);
}
