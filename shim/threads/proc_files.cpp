#include "shim/threads/proc_files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <charconv>
#include <cstring>
#include <string_view>

#include "core/memory.h"
#include "shim/status/status.h"
#include "shim/threads/identity.h"
#include "shim/threads/process/dedication.h"
#include "shim/threads/table.h"

namespace coshim::threads {
namespace {

// A memory file stands in for `comm`. Writes to it are taken here.
struct NameFile {
  Link<NameFile> link;
  int fd;
  ino_t inode;  // in case the number has been given to another file
  pid_t thread;
};

constinit Lock lock;
constinit List<NameFile> name_files;

NameFile* find_name_file(int fd) {
  NameFile* file = name_files.front();
  while (file && file->fd != fd) file = file->link.next;
  return file;
}

ino_t inode_of(int fd) {
  struct stat file {};
  raw::call(SYS_fstat, fd, &file);
  return file.st_ino;
}

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

pid_t consume_number(std::string_view& text) {
  pid_t number = 0;
  text.remove_prefix(std::from_chars(text.begin(), text.end(), number).ptr - text.begin());
  return number;
}

// The thread that a path below /proc/ names, or 0. Leaves what follows in `path`.
pid_t consume_thread(const Thread& self, std::string_view& path) {
  if (consume(path, "thread-self/")) return self.id;
  const pid_t first = consume(path, "self") ? table.process_id() : consume_number(path);
  const pid_t id = first == table.process_id() && consume(path, "/task/") ? consume_number(path) : first;
  return ThreadTable::is_invented(id) && (path.empty() || consume(path, "/")) ? id : 0;
}

long open_name_file(pid_t id, int flags) {
  char name[sizeof Thread::name + 1] = {};
  {
    const Guard guard(table.lock);
    const Thread* thread = table.find(id);
    if (!thread) return -ENOENT;
    std::memcpy(name, thread->name, sizeof thread->name);
  }
  const size_t length = std::strlen(name);
  name[length] = '\n';
  const long fd = raw::call(SYS_memfd_create, "comm", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
  if (fd < 0) return fd;
  raw::call(SYS_pwrite64, fd, name, length + 1, 0);
  if ((flags & O_ACCMODE) == O_RDONLY) return fd;
  close_name_file(fd);
  if (auto* file = create<NameFile>(Link<NameFile>{}, static_cast<int>(fd), inode_of(fd), id)) {
    const Guard guard(lock);
    name_files.push_back(*file);
    ++open_name_files;
  }
  return fd;
}

[[gnu::noinline]] long translate(Thread& self, const Call& call, int index) {
  char copy[128] = {};
  for (size_t i = 0; i == 0 || copy[i - 1] != '\0'; ++i) {
    if (i == sizeof copy || !copy_in(copy[i], call.get<char*>(index) + i)) return self.kernel_call(call);
  }
  std::string_view rest = copy + std::strlen("/proc/");
  const pid_t id = consume_thread(self, rest);
  if (id == 0) return self.kernel_call(call);
  if (rest == "comm" && (call.number == SYS_openat || call.number == SYS_open))
    return open_name_file(id, call.get<int>(index + 1));
  return self.kernel_call(
      call.with(index, Line("/proc/self/task/", kernel_id_for(self, id), "/", rest).c_str()));
}

}  // namespace

void start_proc_files() {
  new (&lock) Lock;
  name_files = {};
  open_name_files = 0;
}

long with_thread_paths(Thread& self, const Call& call, int index) {
  char start[6];
  const bool is_proc =
      copy_in(start, call.get<void*>(index)) && std::string_view(start, sizeof start) == "/proc/";
  return is_proc ? translate(self, call, index) : self.kernel_call(call);
}

bool write_name_file(const Call& call, long& result) {
  pid_t id = 0;
  {
    const Guard guard(lock);
    const NameFile* file = find_name_file(call.get<int>(0));
    if (!file || file->inode != inode_of(file->fd)) return false;
    id = file->thread;
  }
  char name[sizeof Thread::name] = {};
  if (!coshim_user_copy(name, call.get<void*>(1), std::min(call.get<size_t>(2), sizeof name - 1)))
    return false;
  result = rename_thread(id, name) ? call.get<long>(2) : -ESRCH;
  return true;
}

void close_name_file(int fd) {
  const Guard guard(lock);
  if (NameFile* file = find_name_file(fd)) {
    name_files.remove(*file);
    destroy(file);
    --open_name_files;
  }
}

}  // namespace coshim::threads
