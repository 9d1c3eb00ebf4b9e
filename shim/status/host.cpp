#include "shim/status/host.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/single_threaded.h>
#include <sys/sysmacros.h>

#include <cstring>
#include <span>

#include "asm/syscall.h"
#include "shim/status/status.h"

namespace coshim {
namespace {

int find_go_note(dl_phdr_info* object, size_t, void*) {
  for (const auto& header : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (header.p_type != PT_NOTE) continue;
    const auto* note = reinterpret_cast<const char*>(object->dlpi_addr + header.p_vaddr);
    const auto padded = [&](size_t size) {
      return header.p_align == 8 ? (size + 7) & ~7UL : (size + 3) & ~3UL;
    };
    for (const char* end = note + header.p_memsz; note + sizeof(ElfW(Nhdr)) < end;) {
      const auto& entry = *reinterpret_cast<const ElfW(Nhdr)*>(note);
      if (entry.n_namesz >= 3 && std::memcmp(note + sizeof entry, "Go", 3) == 0) return 1;
      note += padded(sizeof entry + entry.n_namesz) + padded(entry.n_descsz);
    }
  }
  return 0;
}

// A failed look-up leaves a message that the program's next dlerror would find.
bool defines(const char* symbol) { return dlsym(RTLD_DEFAULT, symbol) != nullptr || dlerror() == nullptr; }

}  // namespace

pid_t parent_in_session() {
  const long parent = raw::call(SYS_getppid);
  return raw::call(SYS_getsid, parent) == raw::call(SYS_getsid, 0) ? static_cast<pid_t>(parent) : 0;
}

bool may_share_listener() {
  const pid_t maker = status.listening_process;
  return maker == 0 || (maker != raw::call(SYS_getpid) && parent_in_session() != 0);
}

bool has_other_threads() {
  // glibc's flag stays clear in the child of a threaded process, and misses threads that it did not make.
  struct stat tasks {};
  if (raw::call(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0) == 0) return tasks.st_nlink > 3;
  return __libc_single_threaded == 0 && !status.is_forked_copy;
}

rlimit64 limit_of(int resource) {
  rlimit64 limit{};
  raw::call(SYS_prlimit64, 0, resource, nullptr, &limit);
  return limit;
}

// Major number 1 is null, zero and random.
bool is_plain_file(const struct stat& file) {
  return S_ISREG(file.st_mode) || S_ISDIR(file.st_mode) ||
         (S_ISCHR(file.st_mode) && major(file.st_rdev) == 1);
}

const char* find_obstacle_in_host() {
  if (is_filtered) return "the program has a seccomp filter";
  if (defines("__sanitizer_set_report_path") && defines("__interceptor_pthread_create"))
    return "the program uses a sanitizer";
  if (defines("_cgo_topofstack") || dl_iterate_phdr(find_go_note, nullptr) != 0)
    return "Go schedules its own threads";
  if (has_other_threads()) return "the program has started threads already";
  return nullptr;
}

}  // namespace coshim
