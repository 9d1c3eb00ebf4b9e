// The listing of /proc/self/task. First come the kernel's entries, less the runtime's own threads. Then come
// the threads with invented ids, for which the folder's offset is the next id to list.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "shim/threads/identity/identity.h"
#include "shim/threads/kernel_state/directory.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/table.h"

namespace coshim::threads {
namespace {

// Other folders are told apart by one call: those of /proc are read-only and have no size.
bool is_task_folder(int fd) {
  struct stat folder {};
  return raw::call(SYS_newfstatat, fd, "", &folder, AT_EMPTY_PATH) == 0 &&
         folder.st_mode == (S_IFDIR | 0555) && folder.st_size == 0 && is_same_file(fd, "", "/proc/self/task");
}

// Returns the size that is left.
long drop_runtime_threads(const Call& call, long size) {
  char* entries = call.get<char*>(1);
  long kept = 0;
  for (long at = 0; at < size;) {
    const auto& entry = *reinterpret_cast<const DirectoryEntry*>(entries + at);
    const pid_t id = entry.number(call.number);
    const long length = entry.length;
    if (id == table.process_id() || !pool::is_runtime_thread(id)) {
      std::memmove(entries + kept, entries + at, length);
      kept += length;
    }
    at += length;
  }
  return kept;
}

long list_invented_ids(const Call& call, long first) {
  struct [[gnu::packed]] {
    DirectoryEntry header;
    char text[14];
  } entry{};
  const bool is_new_form = call.number == SYS_getdents64;
  long size = 0;
  long error = 0;
  const Guard guard(table.lock);
  table.find_if([&](const Thread& thread) {
    if (thread.id < first) return false;
    entry = {{static_cast<uint64_t>(thread.id), thread.id + 1, sizeof entry}, {}};
    std::to_chars(entry.text + is_new_form, std::end(entry.text), thread.id);
    entry.text[is_new_form ? 0 : sizeof entry.text - 1] = DT_DIR;
    if (size + sizeof entry > call.get<unsigned>(2)) error = -EINVAL;
    if (error == 0 && !copy_out(call.get<char*>(1) + size, entry)) error = -EFAULT;
    if (error != 0) return true;
    size += sizeof entry;
    first = thread.id + 1;
    return false;
  });
  raw::call(SYS_lseek, call.get<int>(0), first, SEEK_SET);
  return size != 0 ? size : error;
}

}  // namespace

long sys_getdents(Thread& self, const Call& call) {
  const int fd = call.get<int>(0);
  if (may_be_filtered(self) || !is_task_folder(fd)) return self.kernel_call(call);
  const long offset = raw::call(SYS_lseek, fd, 0, SEEK_CUR);
  if (ThreadTable::is_invented(offset)) return list_invented_ids(call, offset);
  for (long size = 0; (size = call.make()) != 0;) {
    if (size < 0 || (size = drop_runtime_threads(call, size)) != 0) return size;
  }
  return list_invented_ids(call, ThreadTable::kFirstInventedId);
}

}  // namespace coshim::threads
