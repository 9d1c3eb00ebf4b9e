// Marks each block that runs in a shared mapping of MARKS/NAME, which has a byte for each byte of code.
// gcov writes its counts at exit, and so would lose those of a process that ends by _exit, exec or a signal.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(hidden)
extern const char __ehdr_start[], __etext[];
#pragma GCC visibility pop
static char* marks;

// Bare system calls, since the functions of these names may be coshim's own hooks.
__attribute__((constructor(101))) static void map_marks(void) {
  Dl_info self;
  char path[1024];
  if (!dladdr(__ehdr_start, &self)) return;
  snprintf(path, sizeof path, "%s/%s", MARKS, basename(self.dli_fname));
  const int file = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CREAT, 0666);
  if (file < 0) return;
  const size_t size = __etext - __ehdr_start;
  char* mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapping != MAP_FAILED && syscall(SYS_fallocate, file, 0, 0L, size) == 0) marks = mapping;
  // Queueing's helper unmaps every file but those that look like libraries.
  mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE, file, 0);
  syscall(SYS_close, file);
}

void __sanitizer_cov_trace_pc(void) {
  const size_t offset = (const char*)__builtin_return_address(0) - __ehdr_start;
  if (!marks || marks[offset]) return;
  // A dry run makes shared files read-only, and traps calls that are made from libc.
  long call = SYS_mprotect;
  __asm__ volatile("syscall"
                   : "+a"(call)
                   : "D"(marks + (offset & -4096)), "S"(1L), "d"((long)(PROT_READ | PROT_WRITE))
                   : "rcx", "r11", "memory");
  marks[offset] = 1;
}
