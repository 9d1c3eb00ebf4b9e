// Paths that lead into a thread's folder of /proc, where the kernel would find the wrong thread or none.
// They are led to a kernel thread that has the same state, and proc_files.cpp answers for what differs.
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/message.h"
#include "core/private_fd.h"
#include "shim/threads/identity/identity.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/table.h"

namespace coshim::threads {
namespace {

// What comes before the thread's id, and after the slash that follows it.
struct ThreadPath {
  pid_t id = 0;
  std::string_view before;
  std::string_view between;  // to be put before the id
  std::string_view rest;
  bool is_link = false;  // it ends with "thread-self"
};

// Empty if the path is long or cannot be read. A piece that is aligned lies in one page.
template <size_t kSize>
std::string_view copy_path(char (&copy)[kSize], const char* path) {
  constexpr size_t kPiece = 64;
  for (size_t size = 0; path && size + kPiece <= kSize;) {
    const size_t count = kPiece - reinterpret_cast<uintptr_t>(path + size) % kPiece;
    if (!coshim_user_copy(copy + size, path + size, count)) break;
    const size_t end = std::string_view(copy + size, count).find('\0');
    if (end != std::string_view::npos) return {copy, size + end};
    size += count;
  }
  return {};
}

// The thread whose id this is, or 0.
pid_t thread_named(std::string_view name) {
  pid_t id = 0;
  if (std::from_chars(name.begin(), name.end(), id).ptr != name.end()) return 0;
  if (id != table.process_id() && !ThreadTable::is_invented(id) && status.dedicated_threads == 0) return 0;
  const Guard guard(table.lock);
  const Thread* thread = find_by_either_id(id);
  return thread ? thread->id : 0;
}

// "A task may only write its own attributes": the kernel compares the writer with the file's thread.
bool is_own_to_write(std::string_view name) { return name.starts_with("attr/") || name == "loginuid"; }

[[gnu::noinline]] bool leads_to_proc(const Thread& self, int from, std::string_view path) {
  return path == "/proc/" || (!may_be_filtered(self) && is_same_file(from, Line(path, ".").c_str(), "/proc"));
}

[[gnu::noinline]] bool leads_to_tasks(const Thread& self, int from, std::string_view path) {
  return path == "/proc/self/task/" || path == Line("/proc/", table.process_id(), "/task/").c_str() ||
         (path != "/proc/" && !may_be_filtered(self) &&
          is_same_file(from, Line(path, ".").c_str(), "/proc/self/task"));
}

ThreadPath find_thread(const Thread& self, int from, std::string_view path) {
  if (const pid_t id = path.starts_with('/') || path.starts_with("..") ? 0 : thread_of_folder(self, from))
    return {id, "/proc/self/task/", "", path};
  for (const char* start = path.begin(); start != path.end();) {
    const char* end = std::find(start, path.end(), '/');
    const std::string_view before(path.begin(), start);
    const std::string_view name(start, end);
    start = std::find_if(end, path.end(), [](char letter) { return letter != '/'; });
    const std::string_view rest(start, path.end());
    if (name == "thread-self" && leads_to_proc(self, from, before))
      return {self.id, before, "self/task/", rest, end == path.end()};
    const pid_t id = name == "self" ? table.process_id() : thread_named(name);
    if (id == 0) continue;
    if (name != "self" && leads_to_tasks(self, from, before)) return {id, before, "", rest};
    if ((id != table.process_id() || is_own_to_write(rest) || rest == "comm") &&
        leads_to_proc(self, from, before))
      return {id, before, "", rest};
  }
  return {};
}

std::optional<int> open_flags(const Call& call, int index) {
  uint64_t flags = 0;
  if (call.number == SYS_openat || call.number == nr::open) return call.get<int>(index + 1);
  if (call.number == SYS_openat2 && copy_in(flags, call.get<void*>(2))) return static_cast<int>(flags);
  return std::nullopt;
}

[[gnu::noinline]] long read_own_link(const Thread& self, char* to, int room) {
  const Line target(table.process_id(), "/task/", self.id);
  if (room <= 0) return -EINVAL;
  const size_t size = std::min<size_t>(std::string_view(target.c_str()).size(), room);
  return coshim_user_copy(to, target.c_str(), size) ? static_cast<long>(size) : -EFAULT;
}

// The kernel thread that stands for this thread alone, or 0.
pid_t own_kernel_id(pid_t id, bool may_be_lent) {
  const Guard guard(table.lock);
  const Thread* thread = table.find(id);
  const Worker* worker = thread ? thread->dedicated_worker() : nullptr;
  if (worker && (may_be_lent || !worker->is_lent)) return worker->id();
  return id == table.process_id() ? id : 0;
}

[[gnu::noinline]] long translate(Thread& self, const Call& call, int index, const ThreadPath& path,
                                 Handler* serve) {
  const std::optional<int> flags = open_flags(call, index);
  if (path.is_link && (call.number == SYS_readlinkat || call.number == nr::readlink))
    return read_own_link(self, call.get<char*>(index + 1), call.get<int>(index + 2));
  // The kernel has the process's name too, and is enough for reading it.
  const bool reads_process_name = path.id == table.process_id() && path.between.empty() &&
                                  path.rest == "comm" && (flags.value_or(O_RDONLY) & O_ACCMODE) == O_RDONLY;
  if (reads_process_name) return serve(self, call);
  if (path.is_link && (!flags || (*flags & O_NOFOLLOW))) return serve(self, call);
  if (flags && !(*flags & (O_PATH | O_DIRECTORY)) && (*flags & O_ACCMODE) != O_RDONLY &&
      is_own_to_write(path.rest) && path.id == self.id)
    dedicate(self, self.id, kChangesOwnState);
  const pid_t own = own_kernel_id(path.id, /*may_be_lent=*/path.rest == "children");
  const long result = serve(
      self,
      call.with(index,
                Line(path.before, path.between, own != 0 ? own : monitor::id(), "/", path.rest).c_str()));
  if (!flags || result < 0 || note_thread_file(self, result, *flags, path.id, path.rest, own != 0))
    return result;
  raw::call(SYS_close, result);
  return -ENOMEM;
}

long in_kernel(Thread& self, const Call& call) { return self.kernel_call(call); }

// `use(index, text, path)` gets the place of the call's path, a copy, and the thread's folder that it leads
// into.
template <class Use>
[[gnu::always_inline]] inline long with_path(const Thread& self, const Call& call, Use use) {
  const syscalls::Row row = syscalls::row_of(call.number);
  if (row.arguments[0] == 'f' && PrivateFd::is_private(call.get<int>(0))) return -EBADF;
  const int index = row.find('p');
  const int from = index > 0 && row.arguments[index - 1] == 'f' ? call.get<int>(index - 1) : AT_FDCWD;
  char copy[256];
  const std::string_view text = index < 0 ? "" : copy_path(copy, call.get<char*>(index));
  return use(index, text, text.empty() ? ThreadPath{} : find_thread(self, from, text));
}

}  // namespace

bool is_same_file(int from, const char* path, const char* absolute) {
  struct stat one {};
  struct stat other {};
  return raw::call(SYS_newfstatat, from, path, &one, AT_EMPTY_PATH) == 0 &&
         raw::call(SYS_newfstatat, AT_FDCWD, absolute, &other, 0) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

long serve_path(Thread& self, const Call& call) {
  return with_path(self, call, [&](int index, std::string_view text, const ThreadPath& path) {
    if (path.id != 0) return translate(self, call, index, path, in_kernel);
    const long result = self.kernel_call(call);
    const bool may_list_threads = text.ends_with("tasks") || text.ends_with("cgroup.threads");
    if (may_list_threads && result >= 0 &&
        (open_flags(call, index).value_or(O_RDONLY) & O_ACCMODE) != O_RDONLY)
      note_if_list_of_members(self, result);
    return result;
  });
}

// A script's interpreter opens the path again, so one that the kernel can follow stays as it is.
long serve_program_path(Thread& self, const Call& call, Handler* execute) {
  return with_path(self, call, [&](int index, std::string_view, const ThreadPath& path) {
    const bool has_invented_id = ThreadTable::is_invented(path.id) && path.between.empty();
    return has_invented_id ? translate(self, call, index, path, execute) : execute(self, call);
  });
}

}  // namespace coshim::threads
