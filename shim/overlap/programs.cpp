#include "shim/overlap/programs.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/memory.h"
#include "shim/overlap/calls.h"
#include "shim/overlap/server.h"
#include "shim/overlap/signals.h"

namespace coshim::overlap::programs {
namespace {

constexpr size_t kLargestCopyInMemory = 1 << 20;

bool may_be_rewritten(int fd, struct stat& status) {
  if (raw::call(SYS_fstat, fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink == 0)
    return false;
  const long access = raw::call(SYS_faccessat2, fd, "", W_OK, AT_EMPTY_PATH | AT_EACCESS);
  return access != -EACCES && access != -EROFS && (raw::call(SYS_fcntl, fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
}

// Makes a nameless file. `append` adds to it from an offset, and returns a count or -errno, and `use` puts
// it to use.
template <class Append, class Use>
bool copy_aside(size_t size, Append append, Use use) {
  rlimit64 limit{};
  raw::call(SYS_prlimit64, 0, RLIMIT_FSIZE, nullptr, &limit);
  if (size >= limit.rlim_cur) return false;
  const long copy = size <= kLargestCopyInMemory
                        ? raw::call(SYS_memfd_create, "coshim", 0)
                        : raw::call(SYS_openat, AT_FDCWD, "/var/tmp", O_TMPFILE | O_RDWR, S_IRUSR);
  if (copy < 0) return false;
  long count = 1;
  for (size_t done = 0; count > 0 && done < size; done += count) count = append(copy, done);
  const bool is_used = count >= 0 && use(copy) >= 0;
  raw::call(SYS_close, copy);
  return is_used;
}

bool copy_open_file(int fd) {
  struct stat status {};
  if (!may_be_rewritten(fd, status)) return true;
  const auto append = [&](long copy, off_t done) {
    return raw::call(SYS_sendfile, copy, fd, &done, status.st_size - done);
  };
  return copy_aside(status.st_size, append, [&](long copy) {
    const timespec times[] = {status.st_atim, status.st_mtim};
    raw::call(SYS_utimensat, copy, nullptr, &times, 0);
    raw::call(SYS_fchmod, copy, status.st_mode & ACCESSPERMS);
    raw::call(SYS_lseek, copy, raw::call(SYS_lseek, fd, 0, SEEK_CUR), SEEK_SET);
    return raw::call(SYS_dup3, copy, fd, raw::call(SYS_fcntl, fd, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
  });
}

// A mapping may reach past the end of its file.
bool copy_mapped_file(const MappedFile& file) {
  const auto append = [&](long copy, size_t done) {
    const long count = raw::call(SYS_write, copy, file.begin + done, file.size - done);
    return count == -EFAULT ? 0 : count;
  };
  return copy_aside(file.size, append, [&](long copy) {
    return raw::call(SYS_mmap, file.begin, file.size, file.protection, MAP_PRIVATE | MAP_FIXED, copy, 0);
  });
}

bool copy_files_of_younger(const Connection& self) {
  for (Connection* other = self.live_link.next; other; other = other->live_link.next) {
    for (const Holding* holding = other->holdings.front(); holding; holding = holding->link.next) {
      if (!holding->may_wait && !copy_open_file(holding->fd)) return false;
    }
    for (MappedFile* file = nullptr; (file = other->mapped_files.front());) {
      if (!copy_mapped_file(*file)) return false;
      destroy(other->mapped_files.pop_front());
    }
  }
  return true;
}

void wait_for_others(Connection& self, Deadline deadline) {
  self.interrupted = false;
  self.arm();
  self.park(WaitReason::kCondition, -1, deadline);
}

}  // namespace

void take_turn(Connection& self) {
  if (!server->runs_unknown_programs || server->serves_oldest_alone || signals::is_in_handler()) return;
  static constinit bool has_explained = false;
  if (connections.front() != &self && !std::exchange(has_explained, true))
    explain_fallback(
        Line("clients that need a program wait for all older ones, since it may keep state "
             "(COSHIM_OVERLAP=always overlaps them anyway)"));
  while (connections.front() != &self) wait_for_others(self, {});
  if (!server->shares_files_with_programs) return;
  // With no room for a copy, all that is left is to wait until the file is no longer in use.
  while (!copy_files_of_younger(self)) wait_for_others(self, Deadline::after(kSecond));
  server->serves_oldest_alone = true;
}

long sys_mmap(Connection& self, const Call& call) {
  struct stat status {};
  if (!may_be_rewritten(call.get<int>(4), status)) return -kDeclined;
  const long begin = call.make();
  if (begin < 0) return begin;
  MappedFile* file = create<MappedFile>();
  if (!file) {
    raw::call(SYS_munmap, begin, call.get<size_t>(1));
    return -ENOMEM;
  }
  *file = {{}, static_cast<uintptr_t>(begin), call.get<size_t>(1), call.get<int>(2)};
  self.mapped_files.push_back(*file);
  return begin;
}

void note_unmapped(Connection& self, uintptr_t begin, size_t size) {
  self.mapped_files.visit([&](MappedFile& file) {
    if (file.begin < begin + size && begin < file.begin + file.size) {
      self.mapped_files.remove(file);
      destroy(&file);
    }
    return true;
  });
}

void release(Connection& connection) {
  while (MappedFile* file = connection.mapped_files.pop_front()) destroy(file);
}

}  // namespace coshim::overlap::programs
