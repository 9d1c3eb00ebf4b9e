// Echoes one line, unless the line names a way to crash. With "handler", it catches SIGSEGV and exits.
#include <assert.h>
#include <sys/mman.h>
#include <time.h>

#include "tests/overlap/servers/common.h"

static char* volatile nowhere = (char*)8;
static volatile int zero;

static void report(int number) { _exit(number); }

// With a system call at each level, the stack runs out inside one.
static __attribute__((noinline)) int descend(int fd, int depth) {
  char bytes[200];
  const int count = fd < 0 ? snprintf(bytes, 2, "%d", depth) : (int)recv(fd, bytes, 1, MSG_DONTWAIT);
  return depth < 0 ? 0 : descend(fd, depth + 1) + count + bytes[zero];
}

static __attribute__((noinline, stack_protect)) void smash(const char* line) {
  char small[8];
  for (volatile int i = 0; i < 32; ++i) ((volatile char*)small)[i] = line[0];
}

static __attribute__((noinline)) void serve(int fd) {
  char line[64], small[4];
  if (!read_line(fd, line, sizeof line)) return;
  if (strcmp(line, "store\n") == 0) *nowhere = 1;
  if (strcmp(line, "dprintf\n") == 0) dprintf(fd, "%d %s", 1, nowhere);
  if (strcmp(line, "localtime\n") == 0) localtime_r(&(time_t){0}, (struct tm*)nowhere);
  if (strcmp(line, "divide\n") == 0) line[0] = (char)(fd / zero);
  if (strcmp(line, "trap\n") == 0) __builtin_trap();
  if (strcmp(line, "bus\n") == 0)
    line[0] = *(char*)mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("", 0), 0);
  if (strcmp(line, "recurse\n") == 0) line[0] = (char)descend(-1, 0);
  if (strcmp(line, "recurse in calls\n") == 0) line[0] = (char)descend(fd, 0);
  if (strcmp(line, "smash\n") == 0) smash(line);
  if (strcmp(line, "fortify\n") == 0) put(fd, __builtin___strcpy_chk(small, line + zero, sizeof small));
  assert(strcmp(line, "assert\n") != 0);
  struct tm time;
  if (localtime_r(&(time_t){0}, &time)) dprintf(fd, "%s", line);
}

int main(int argc, char** argv) {
  if (has_word(argv, "handler")) on(SIGSEGV, report, 0);
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    const int fd = accept(listener, NULL, NULL);
    serve(fd);
    close(fd);
  }
}
