// The open files in threads' folders of /proc. The descriptor is that of a kernel thread's file of the same
// name, and its reads and writes are answered here. So they take no other descriptor, and hardly a call that
// the program does not make itself, which a seccomp filter might forbid.
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/uio.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstring>
#include <optional>

#include "shim/syscalls/families.h"
#include "shim/threads/identity/identity.h"
#include "shim/threads/identity/proc_text.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/table.h"

namespace coshim::threads {
namespace {

struct Identity {
  pid_t thread = 0;
  ThreadFile kind = ThreadFile::kFolder;
  int access = O_RDONLY;
  bool is_own = false;  // the kernel thread is this thread's alone
  ino_t inode = 0;      // in case the number has been given to another file unseen. 0 if unknown
};

struct OpenFile {
  Identity identity;
  unsigned numbers = 0;
  long position = 0;
  bool is_rewound = true;  // the kernel's position is 0
  bool has_text = false;
  Text text{};  // as of the last read from the start
};

struct Number {
  Link<Number> link;
  int fd;
  OpenFile* file;
};

COSHIM_PER_PROCESS Lock lock;
COSHIM_PER_PROCESS List<Number> buckets[256];

List<Number>& bucket_of(int fd) { return buckets[static_cast<unsigned>(fd) % std::size(buckets)]; }

// These three need the lock.

Number* find(int fd) {
  Number* number = bucket_of(fd).front();
  while (number && number->fd != fd) number = number->link.next;
  return number;
}

void forget(Number* number) {
  if (!number) return;
  bucket_of(number->fd).remove(*number);
  if (--number->file->numbers == 0) destroy(number->file);
  destroy(number);
  --process.open_thread_files;
}

bool remember(int fd, OpenFile& file) {
  auto* number = create<Number>(Number{{}, fd, &file});
  if (!number) return false;
  ++file.numbers;
  forget(find(fd));
  bucket_of(fd).push_back(*number);
  ++process.open_thread_files;
  return true;
}

// Gives what `use` does, or -EBADF if the descriptor has been closed meanwhile.
template <class Function>
long with_file(int fd, Function use) {
  const Guard guard(lock);
  const Number* number = find(fd);
  return number ? use(*number->file) : -EBADF;
}

ino_t inode_of(const Thread& self, int fd) {
  struct stat file {};
  if (!may_be_filtered(self)) raw::call(SYS_fstat, fd, &file);
  return file.st_ino;
}

// If this is some other file, it passes for the folder of thread 0.
Identity identify(const Thread& self, int fd) {
  Identity identity;
  if (!bucket_of(fd).empty())
    with_file(fd, [&](const OpenFile& file) { return (identity = file.identity).thread; });
  const ino_t inode = identity.inode != 0 ? inode_of(self, fd) : 0;
  return inode == 0 || inode == identity.inode ? identity : Identity{};
}

// Calls move(buffer, bytes so far) for each of the call's buffers, and sums what it gives.
template <class Function>
long for_each_buffer(const Call& call, Function move) {
  if (is_one_of(call, SYS_read, SYS_pread64, SYS_write))
    return move(iovec{call.get<void*>(1), call.get<size_t>(2)}, 0);
  if (call.get<size_t>(2) > IOV_MAX) return -EINVAL;
  long done = 0;
  for (size_t i = 0; i < call.get<size_t>(2); ++i) {
    iovec part{};
    const long moved = !copy_in(part, call.get<iovec*>(1) + i) ? -EFAULT
                       : part.iov_len != 0                     ? move(part, done)
                                                               : 0;
    if (moved < 0) return done != 0 ? done : moved;
    done += moved;
  }
  return done;
}

// Returns 0 or -errno.
[[gnu::noinline]] long read_model(int fd, bool by_position, Text& model) {
  char piece[512];
  for (;;) {
    const long count =
        raw::call(by_position ? SYS_read : SYS_pread64, fd, piece, sizeof piece, model.view().size());
    if (count <= 0) return count;
    model.append({{piece, static_cast<size_t>(count)}});
    if (!model.is_whole()) return -ENOMEM;
  }
}

// Returns 0 or -errno.
long renew_text(int fd, const Identity& identity, bool by_position) {
  Text model;
  Text text;
  if (identity.kind == ThreadFile::kStat || identity.kind == ThreadFile::kStatus) {
    by_position = by_position &&
                  with_file(fd, [](OpenFile& file) { return std::exchange(file.is_rewound, false); }) > 0;
    if (const long error = read_model(fd, by_position, model)) return error;
  }
  if (!describe_thread(identity.thread, identity.kind, model.view(), text)) return -ESRCH;
  if (!text.is_whole()) return -ENOMEM;
  return with_file(fd, [&](OpenFile& file) {
    file.text.swap(text);
    file.has_text = true;
    return 0;
  });
}

long read_text(const Call& call, const Identity& identity) {
  const int fd = call.get<int>(0);
  const bool by_position = call.number == SYS_read || call.number == SYS_readv ||
                           (call.number == SYS_preadv2 && call.get<long>(3) == -1);
  if (!by_position && call.get<long>(3) < 0) return -EINVAL;
  const auto offset_in = [&](const OpenFile& file) {
    return by_position ? file.position : call.get<long>(3);
  };
  if (with_file(fd, [&](const OpenFile& file) { return !file.has_text || offset_in(file) == 0; }) > 0) {
    if (const long error = renew_text(fd, identity, by_position)) return error;
  }
  return with_file(fd, [&](OpenFile& file) {
    std::string_view rest = file.text.view();
    rest.remove_prefix(std::min<size_t>(offset_in(file), rest.size()));
    const long count = for_each_buffer(call, [&](iovec part, long done) -> long {
      const size_t size = std::min(part.iov_len, rest.size() - done);
      return coshim_user_copy(part.iov_base, rest.data() + done, size) ? static_cast<long>(size) : -EFAULT;
    });
    if (by_position && count > 0) file.position += count;
    return count;
  });
}

// As in Linux, each buffer is a new name.
long write_name(const Call& call, const Identity& identity) {
  const long count = for_each_buffer(call, [&](iovec part, long) -> long {
    char name[sizeof Thread::name] = {};
    if (!coshim_user_copy(name, part.iov_base, std::min(part.iov_len, sizeof name - 1))) return -EFAULT;
    return rename_thread(identity.thread, name) || identity.is_own ? static_cast<long>(part.iov_len) : -ESRCH;
  });
  return count >= 0 && identity.is_own ? call.make() : count;
}

// A cgroup takes kernel threads, and those that they start. 0 names the writer.
long add_member(Thread& self, const Call& call) {
  char text[24] = {};
  const auto size = call.get<size_t>(2);
  if (size >= sizeof text || !coshim_user_copy(text, call.get<void*>(1), size)) return self.kernel_call(call);
  const auto is_space = [](char letter) { return letter == ' ' || letter == '\t' || letter == '\n'; };
  char* const end = text + std::strlen(text);
  pid_t id = 0;
  const auto [rest, error] = std::from_chars(std::find_if_not(text, end, is_space), end, id);
  if (error != std::errc{} || !std::all_of<const char*>(rest, end, is_space)) return self.kernel_call(call);
  const long kernel_id = dedicate(self, id == 0 ? self.id : id, "is moved to a cgroup");
  if (kernel_id < 0) return kernel_id == -ESRCH ? self.kernel_call(call) : kernel_id;
  const char* const last = std::to_chars(text, std::end(text), kernel_id).ptr;
  const long result = self.kernel_call(call.with(1, text).with(2, last - text));
  return result < 0 ? result : static_cast<long>(size);
}

long seek(const Call& call) {
  return with_file(call.get<int>(0), [&](OpenFile& file) {
    const bool is_relative = call.get<int>(2) == SEEK_CUR;
    const long result =
        (is_relative ? call.with(1, file.position + call.get<unsigned long>(1)).with(2, SEEK_SET) : call)
            .make();
    if (result >= 0) file.is_rewound = (file.position = result) == 0;
    return result;
  });
}

long duplicate(Thread& self, const Call& call, Handler* serve) {
  const long result = serve(self, call);
  if (result < 0 || result == call.get<int>(0)) return result;
  const Guard guard(lock);
  forget(find(result));
  if (const Number* original = find(call.get<int>(0))) remember(result, *original->file);
  return result;
}

void forget_range(unsigned first, unsigned last) {
  const Guard guard(lock);
  if (first == last) return forget(find(first));
  for (List<Number>& bucket : buckets) {
    bucket.visit([&](Number& number) {
      if (first <= static_cast<unsigned>(number.fd) && static_cast<unsigned>(number.fd) <= last)
        forget(&number);
      return true;
    });
  }
}

std::optional<ThreadFile> kind_named(std::string_view name, bool is_own) {
  if (name.empty()) return ThreadFile::kFolder;
  if (name == "comm") return ThreadFile::kName;
  if (name == "stat") return ThreadFile::kStat;
  if (name == "status") return ThreadFile::kStatus;
  // It is empty, as a thread that has children has a kernel thread.
  if (name == "children" && !is_own) return ThreadFile::kChildren;
  return std::nullopt;
}

// False when memory has run out.
bool note_file(int fd, const Identity& identity) {
  auto* file = create<OpenFile>();
  if (!file) return false;
  file->identity = identity;
  const Guard guard(lock);
  if (remember(fd, *file)) return true;
  destroy(file);
  return false;
}

bool has_text(const Identity& file) {
  return file.kind != ThreadFile::kFolder && file.kind != ThreadFile::kMembers;
}

}  // namespace

bool note_thread_file(const Thread& self, int fd, int flags, pid_t id, std::string_view name, bool is_own) {
  const std::optional<ThreadFile> kind = kind_named(name, is_own);
  if (!kind || (*kind != ThreadFile::kFolder && (flags & O_PATH))) return true;
  return note_file(fd, {id, *kind, flags & O_ACCMODE, is_own, inode_of(self, fd)});
}

void note_if_list_of_members(const Thread& self, int fd) {
  struct statfs system {};
  if (!may_be_filtered(self)) raw::call(SYS_fstatfs, fd, &system);
  if (system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC)
    note_file(fd, {0, ThreadFile::kMembers, O_WRONLY, false, inode_of(self, fd)});
}

pid_t thread_of_folder(const Thread& self, int fd) {
  if (fd < 0 || process.open_thread_files.load(std::memory_order_relaxed) == 0) return 0;
  const Identity identity = identify(self, fd);
  return identity.kind == ThreadFile::kFolder ? identity.thread : 0;
}

bool may_concern_thread_file(const Call& call) {
  if (syscalls::row_of(call.number).arguments[0] != 'f') return false;
  if (call.number == SYS_close_range || replaces(call)) return true;
  return !bucket_of(call.get<int>(0)).empty();
}

long serve_thread_file(Thread& self, const Call& call, Handler* serve) {
  if (duplicates(call)) return duplicate(self, call, serve);
  const auto fd = call.get<unsigned>(0);
  if (is_one_of(call, SYS_write, SYS_pwrite64) && identify(self, fd).kind == ThreadFile::kMembers)
    return add_member(self, call);
  const auto file_for = [&](int refused_access) {
    const Identity identity = identify(self, fd);
    return identity.access != refused_access ? identity : Identity{};
  };
  switch (call.number) {
    case SYS_close:
      forget_range(fd, fd);
      break;
    case SYS_close_range:
      if (!(call.get<unsigned>(2) & ~CLOSE_RANGE_UNSHARE)) forget_range(fd, call.get<unsigned>(1));
      break;
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_preadv2:
      if (const Identity file = file_for(O_WRONLY); has_text(file)) return read_text(call, file);
      break;
    case SYS_pwritev2:
      if (call.get<long>(3) != -1) break;
      [[fallthrough]];
    case SYS_write:
    case SYS_writev:
      if (const Identity file = file_for(O_RDONLY); file.kind == ThreadFile::kName)
        return write_name(call, file);
      break;
    case SYS_lseek:
      if (has_text(identify(self, fd))) return seek(call);
      break;
    default:
      break;
  }
  return serve(self, call);
}

}  // namespace coshim::threads
