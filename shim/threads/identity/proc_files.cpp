// Paths under /proc that name a thread by an id which the kernel does not know. `comm` and `stat` are
// emulated, as glibc keeps names in one and Java reads times from the other; every other file is a kernel
// thread's.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <charconv>
#include <cstring>
#include <string_view>

#include "core/memory.h"
#include "shim/status/status.h"
#include "shim/status/text_file.h"
#include "shim/threads/identity/identity.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/table.h"

namespace coshim::threads {
namespace {

// A memory file stands in for `comm`. Writes to it are taken here.
struct NameFile {
  Link<NameFile> link;
  int fd;
  ino_t inode;  // in case the number has been given to another file
  pid_t thread;
};

COSHIM_PER_PROCESS Lock lock;
COSHIM_PER_PROCESS List<NameFile> name_files;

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

struct Facts {
  char name[sizeof Thread::name];
  Nanoseconds cpu_time;
  bool is_waiting;
};

bool look_up(pid_t id, Facts& facts) {
  const Guard guard(table.lock);
  Thread* thread = table.find(id);
  if (!thread) return false;
  std::memcpy(facts.name, thread->name, sizeof facts.name);
  facts.cpu_time = cpu_time_of(*thread);
  facts.is_waiting = thread->is_waiting();
  return true;
}

long open_memory_file(int flags, std::initializer_list<std::string_view> parts) {
  const long fd = raw::call(SYS_memfd_create, "coshim", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
  for (const std::string_view part : parts) raw::call(SYS_write, fd, part.data(), part.size());
  raw::call(SYS_lseek, fd, 0, SEEK_SET);
  return fd;
}

// A kernel thread's line, with this thread's id, name, state and CPU time. See proc_pid_stat(5).
[[gnu::noinline]] long open_stat_file(pid_t id, int flags) {
  constexpr Nanoseconds kClockTick = 10 * kMillisecond;
  Facts facts{};
  TextFile model("/proc/thread-self/stat");
  const std::string_view line = model.next_line().value_or("");
  if (line.empty() || !look_up(id, facts)) return -ENOENT;
  // From the space before field `number`. The name, field 2, may itself hold spaces.
  const auto from_field = [&](int number) {
    std::string_view rest = line;
    rest.remove_prefix(line.rfind(')') + 1);
    for (int field = 3; field < number; ++field) rest.remove_prefix(std::min(rest.find(' ', 1), rest.size()));
    return rest;
  };
  const std::string_view middle(from_field(4).begin(), from_field(14).begin());
  return open_memory_file(flags,
                          {Line(id, " (").c_str(), facts.name, facts.is_waiting ? ") S" : ") R", middle,
                           Line(" ", facts.cpu_time / kClockTick, " 0").c_str(), from_field(16), "\n"});
}

long open_name_file(pid_t id, int flags) {
  Facts facts{};
  if (!look_up(id, facts)) return -ENOENT;
  const long fd = open_memory_file(flags, {facts.name, "\n"});
  if (fd < 0) return fd;
  if ((flags & O_ACCMODE) == O_RDONLY) return fd;
  close_name_file(fd);
  if (auto* file = create<NameFile>(NameFile{{}, static_cast<int>(fd), inode_of(fd), id})) {
    const Guard guard(lock);
    name_files.push_back(*file);
    ++process.open_name_files;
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
  if (call.number == SYS_openat || call.number == nr::open) {
    if (rest == "comm") return open_name_file(id, call.get<int>(index + 1));
    if (rest == "stat") return open_stat_file(id, call.get<int>(index + 1));
  }
  return self.kernel_call(
      call.with(index, Line("/proc/self/task/", kernel_id_for(self, id), "/", rest).c_str()));
}

}  // namespace

long serve_path(Thread& self, const Call& call) {
  const syscalls::Row row = syscalls::row_of(call.number);
  if (row.arguments[0] == 'f' && PrivateFd::is_private(call.get<int>(0))) return -EBADF;
  const int index = row.find('p');
  if (index < 0) return self.kernel_call(call);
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
    --process.open_name_files;
  }
}

}  // namespace coshim::threads
