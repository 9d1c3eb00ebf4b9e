// Before the first accept or pthread_create there is no thread, descriptor, handler or changed code.
#include <link.h>

#include "tests/behaviour/harness.h"

static int compare_with_file(struct dl_phdr_info* object, size_t size, void* compared) {
  const int fd = object->dlpi_name[0] == '/' ? CHECK_OK(open(object->dlpi_name, O_RDONLY)) : -1;
  for (int i = 0; fd >= 0 && size && i < object->dlpi_phnum; i++) {
    const ElfW(Phdr)* part = &object->dlpi_phdr[i];
    if (part->p_type != PT_LOAD || !(part->p_flags & PF_X)) continue;
    char* original = malloc(part->p_filesz);
    CHECK_EQ(pread(fd, original, part->p_filesz, part->p_offset), part->p_filesz);
    CHECK_0(memcmp(original, (char*)object->dlpi_addr + part->p_vaddr, part->p_filesz));
    ++*(int*)compared;
  }
  close(fd);
  return 0;
}

int main(void) {
  int ends[2], compared = 0;
  unix_pair(ends);
  put(ends[1], "x");
  CHECK_READS(ends[0], "x");
  CHECK_0(poll_one(tcp_client(tcp_listener()), POLLIN, 1));
  CHECK_0(usleep(1000));
  CHECK_EQ(count_entries("/proc/self/task"), 1);
  printf("%d descriptors\n", count_entries("/proc/self/fd"));
  dl_iterate_phdr(compare_with_file, &compared);
  CHECK_GE(compared, 2);
  // Faults, and signals ignored by default, are the ones that statistics at exit give no reason to catch.
  const int untouched[] = {SIGSEGV, SIGBUS, SIGURG, SIGWINCH, SIGCHLD};
  for (int i = 0; i < COUNT(untouched); i++) CHECK(signal(untouched[i], SIG_DFL) == SIG_DFL);
}
