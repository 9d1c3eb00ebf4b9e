// A library with thread-local data and a system call of its own, for loading while threads run.
#include <sys/syscall.h>

static __thread long calls;

long count_call(void) { return ++calls; }

long own_gettid(void) {
  long result;
  __asm__ volatile("syscall" : "=a"(result) : "0"((long)SYS_gettid) : "rcx", "r11", "memory");
  return result;
}
