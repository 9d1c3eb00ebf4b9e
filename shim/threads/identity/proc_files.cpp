// The files in a thread's folder of /proc that say who it is and what it is doing. Each is a memory file,
// filled in as it is opened.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>
#include <string_view>

#include "core/memory.h"
#include "shim/status/status.h"
#include "shim/status/text_file.h"
#include "shim/threads/identity/identity.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/table.h"

namespace coshim::threads {
namespace {

// A `comm` file, writes to which are taken here, or a folder that is really a kernel thread's.
struct NameFile {
  Link<NameFile> link;
  int fd;
  ino_t inode;  // in case the number has been given to another file
  pid_t thread;
  bool is_folder;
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

void remember(int fd, pid_t id, bool is_folder) {
  close_name_file(fd);
  if (auto* file = create<NameFile>(NameFile{{}, fd, inode_of(fd), id, is_folder})) {
    const Guard guard(lock);
    name_files.push_back(*file);
    ++process.open_name_files;
  }
}

pid_t thread_of(int fd, bool is_folder) {
  const Guard guard(lock);
  const NameFile* file = find_name_file(fd);
  return file && file->is_folder == is_folder && file->inode == inode_of(fd) ? file->thread : 0;
}

struct Facts {
  char name[sizeof Thread::name];
  Nanoseconds cpu_time;
  bool is_waiting;
  SignalSet pending;
  SignalSet mask;
  size_t threads;
  pid_t kernel_id;  // if it has a kernel thread, even on loan
};

bool look_up(pid_t id, Facts& facts) {
  const Guard guard(table.lock);
  Thread* thread = table.find(id);
  if (!thread) return false;
  std::memcpy(facts.name, thread->name, sizeof facts.name);
  facts.cpu_time = cpu_time_of(*thread);
  const auto* worker = static_cast<Worker*>(thread->loop);
  facts.is_waiting =
      thread->is_waiting() || (worker && worker->current() == thread && worker->may_be_asleep());
  facts.pending = thread->signals.pending & ~thread->signals.routed;
  facts.mask = thread->signals.mask;
  facts.threads = table.size();
  facts.kernel_id = thread->dedicated_worker() ? thread->dedicated_worker()->id() : 0;
  return true;
}

using Parts = std::initializer_list<std::string_view>;

void append(long fd, Parts parts) {
  for (const std::string_view part : parts) raw::call(SYS_write, fd, part.data(), part.size());
}

void append_signals(long fd, std::string_view key, SignalSet signals) {
  char digits[16];
  for (size_t i = sizeof digits; i-- > 0; signals >>= 4) digits[i] = "0123456789abcdef"[signals & 15];
  append(fd, {key, "\t", {digits, sizeof digits}, "\n"});
}

// A kernel thread's line, with this thread's id, name, state and CPU time. See proc_pid_stat(5).
[[gnu::noinline]] void write_stat(long fd, pid_t id, pid_t kernel_id, const Facts& facts) {
  constexpr Nanoseconds kClockTick = 10 * kMillisecond;
  TextFile model(Line("/proc/self/task/", kernel_id, "/stat").c_str());
  const std::string_view line = model.next_line().value_or("");
  if (line.empty()) return;
  // From the space before field `number`. The name, field 2, may itself hold spaces.
  const auto from_field = [&](int number) {
    std::string_view rest = line;
    rest.remove_prefix(line.rfind(')') + 1);
    for (int field = 3; field < number; ++field) rest.remove_prefix(std::min(rest.find(' ', 1), rest.size()));
    return rest;
  };
  const auto fields = [&](int first, int end) {
    return std::string_view(from_field(first).begin(), from_field(end).begin());
  };
  append(fd, {Line(id, " (").c_str(), facts.name, facts.is_waiting ? ") S" : ") R", fields(4, 14)});
  append(fd, {Line(" ", facts.cpu_time / kClockTick, " 0").c_str(), fields(16, 20)});
  append(fd, {Line(" ", facts.threads).c_str(), from_field(21), "\n"});
}

// Likewise. See proc_pid_status(5).
[[gnu::noinline]] void write_status(long fd, pid_t id, pid_t kernel_id, const Facts& facts) {
  TextFile model(Line("/proc/self/task/", kernel_id, "/status").c_str());
  while (const auto line = model.next_line()) {
    const std::string_view key(line->data(), line->find(':') + 1);
    if (key == "Name:") {
      append(fd, {key, "\t"});
      for (const char& letter : std::string_view(facts.name))
        append(fd, {letter == '\n' ? "\\n" : letter == '\\' ? "\\\\" : std::string_view(&letter, 1)});
      append(fd, {"\n"});
    } else if (key == "State:") {
      append(fd, {key, facts.is_waiting ? "\tS (sleeping)\n" : "\tR (running)\n"});
    } else if (key == "Pid:" || key == "NSpid:" || key == "Threads:") {
      append(fd, {key, "\t", Line(key == "Threads:" ? facts.threads : id).c_str(), "\n"});
    } else if (key == "SigPnd:" || key == "SigBlk:") {
      append_signals(fd, key, key == "SigPnd:" ? facts.pending : facts.mask);
    } else {
      append(fd, {*line, "\n"});
    }
  }
}

[[gnu::noinline]] void write_children_of(long fd, pid_t kernel_id) {
  const long from = raw::call(SYS_openat, AT_FDCWD, Line("/proc/self/task/", kernel_id, "/children").c_str(),
                              O_RDONLY | O_CLOEXEC);
  if (from < 0) return;
  char text[256];
  for (long size = 0; (size = raw::call(SYS_read, from, text, sizeof text)) > 0;)
    append(fd, {{text, static_cast<size_t>(size)}});
  raw::call(SYS_close, from);
}

// Only the main thread forks on kernel threads that are shared.
void write_children(long fd, pid_t id, const Facts& facts) {
  if (id != table.process_id() && facts.kernel_id != 0) write_children_of(fd, facts.kernel_id);
  if (id != table.process_id()) return;
  write_children_of(fd, id);
  pool::for_each_worker([&](const Worker& worker) {
    if (!worker.is_dedicated && worker.id() != 0) write_children_of(fd, worker.id());
  });
}

}  // namespace

std::optional<long> open_thread_file(Thread& self, pid_t id, std::string_view name, int flags) {
  const bool only_reads = (flags & O_ACCMODE) == O_RDONLY;
  const bool is_report =
      name == "stat" || ((name == "status" || name == "children") && !may_be_filtered(self));
  Facts facts{};
  if (!(name == "comm" || (is_report && only_reads)) || !look_up(id, facts)) return std::nullopt;
  // This is the process's name too, which only the kernel thread itself or this file can set.
  if (name == "comm" && facts.kernel_id == table.process_id()) return std::nullopt;
  const long fd = raw::call(SYS_memfd_create, "coshim", flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
  if (fd < 0) return fd;
  if (name == "comm") append(fd, {facts.name, "\n"});
  if (name == "stat") write_stat(fd, id, kernel_id_for(self, id), facts);
  if (name == "status") write_status(fd, id, kernel_id_for(self, id), facts);
  if (name == "children") write_children(fd, id, facts);
  // Without /proc, or a descriptor to read it by, there is nothing to copy.
  if (name != "children" && raw::call(SYS_lseek, fd, 0, SEEK_CUR) == 0) {
    raw::call(SYS_close, fd);
    return std::nullopt;
  }
  raw::call(SYS_lseek, fd, 0, SEEK_SET);
  if (!only_reads) remember(fd, id, false);
  return fd;
}

void note_thread_folder(int fd, pid_t id) { remember(fd, id, true); }

pid_t thread_of_folder(int fd) {
  return fd < 0 || process.open_name_files.load(std::memory_order_relaxed) == 0 ? 0 : thread_of(fd, true);
}

bool write_name_file(const Call& call, long& result) {
  const pid_t id = thread_of(call.get<int>(0), false);
  if (id == 0) return false;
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
