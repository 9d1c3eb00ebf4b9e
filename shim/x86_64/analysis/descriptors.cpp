#include "shim/x86_64/analysis/descriptors.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <cstdio>

namespace coshim::analysis {
namespace {

constexpr ino_t kAnyFile = -1;

}  // namespace

std::optional<int> Descriptors::inherited_number(uintptr_t file) {
  constexpr uint64_t kFileMagic = 0xfbad;
  if (world_.image.read(file + offsetof(FILE, _flags), 4).value_or(0) >> 16 != kFileMagic)
    return std::nullopt;
  if (world_.image.readable_from(file) < sizeof(FILE)) return std::nullopt;
  return fileno(reinterpret_cast<FILE*>(file));  // -1 for a stream in memory.
}

Value Descriptors::number_of(const Value& file) {
  Value number;
  for (const uintptr_t base : file.bases()) {
    if (is_descriptor(base)) {
      number = join(number, Value::pointer(base).resized(4));
    } else {
      const auto inherited = inherited_number(base + file.first);
      number = join(number, inherited ? memory_.inherited_value(*inherited, 4)
                                      : Value::data(4).with(Value::kMaybeInherited));
    }
  }
  return number.is_nothing() ? Value::number(-1, 4) : number;
}

bool Descriptors::use_inherited(int number, Use use, const char* function) {
  Phase& phase = world_.state.phase;
  if (phase == Phase::kForkedChild && (number <= STDERR_FILENO || use == Use::kClose)) return false;
  struct stat status {};
  const long flags = syscall(SYS_fcntl, number, F_GETFL);
  const bool is_open = flags >= 0 && fstat(number, &status) == 0;
  const bool is_file = is_open && S_ISREG(status.st_mode);
  const bool is_standard = number == STDOUT_FILENO || number == STDERR_FILENO;
  if (use == Use::kOutput && (is_standard || is_file || (is_open && S_ISCHR(status.st_mode)))) {
    if (is_file && !is_standard) note(appended_, {{}, status.st_dev, status.st_ino});
    return !is_standard;
  }
  if ((use == Use::kReadAt || use == Use::kInspect) && is_file) {
    note(read_, {{}, status.st_dev, status.st_ino});
    world_.findings.clash_with_programs = "reads a file that was open before the loop";
    return false;
  }
  world_.report.object("%s uses descriptor %d, which all connections share", function, number);
  return false;
}

bool Descriptors::use(const Value& handle, Use use, const char* function) {
  State& state = world_.state;
  if (is_leaving(state.phase)) return false;
  if (use == Use::kClose && handle.exact() == world_.site.listener && state.phase == Phase::kServing) {
    state.phase = Phase::kListenerClosed;
    return false;
  }
  bool is_log = handle.may_point_to(kLogDescriptor);
  if (is_log && use == Use::kInspect)
    world_.report.object("%s looks at a file that the loop appends to", function);
  if (handle.may_point_to(kOwnDescriptor) && use <= Use::kOutput) {
    state.lookup_is_stale = true;
    world_.findings.waits |= use == Use::kInput && state.phase == Phase::kServing;
  }
  if (use == Use::kInput) state.note(kHasReadInput);
  if (use == Use::kInput && state.cell_at(kHasFileStatus) != nullptr) state.note(kHasOldStatus);
  if ((use == Use::kInput || use == Use::kClose) && may_be_back_end(handle)) state.note(kHasUsedBackEnd);

  const bool may_be_own = is_log || handle.may_point_to(kOwnDescriptor);
  bool is_traced = true;
  for (const uintptr_t base : handle.bases()) {
    const auto number = handle.width == 8 ? inherited_number(base + handle.first) : std::nullopt;
    if (number) is_log |= use_inherited(*number, use, function);
    is_traced &= number || is_descriptor(base) || (may_be_own && !is_inherited(base));
  }
  constexpr int64_t kFewest = 8;
  if (handle.width == 8) {
    is_traced &= handle.targets != 0 || handle.is_zero();
  } else if (handle.hi >= 0 && handle.has_number() &&
             (handle.lo < -kFewest || handle.hi - kFewest > handle.lo)) {
    // Numbers get mixed in where a descriptor shares memory with data. Inherited ones are marked.
    is_traced &= may_be_own && !handle.has(Value::kMaybeInherited);
  } else if (handle.has_number()) {
    for (int64_t number = std::max<int64_t>(handle.lo, 0); number <= handle.hi; ++number) {
      is_log |= use_inherited(number, use, function);
    }
  }
  if (!is_traced && !(state.phase == Phase::kForkedChild && use == Use::kClose)) {
    world_.report.object("%s uses a descriptor that cannot be traced", function);
  }
  return is_log;
}

void Descriptors::note(Vector<File>& files, const File& file) {
  const auto is_same = [&](const File& old) { return old.path == file.path && old.inode == file.inode; };
  if (std::ranges::none_of(files, is_same)) files.push_back(file);
}

bool Descriptors::note_paths(Vector<File>& files, const Value& path) {
  const auto names = memory_.constant_strings(path);
  if (!names) {
    memory_.read_string(path);
    // A name that is made before any input has come is the program's own choice, and may be its log's.
    const bool is_any = &files == &read_ && world_.state.cell_at(kHasReadInput) == nullptr;
    note(files, {{}, 0, is_any ? kAnyFile : 0});
    return true;
  }
  bool is_plain = true;
  for (const std::string_view name : *names) {
    if (name == "/dev/null" || name == "/dev/zero" || name == "/dev/urandom" || name == "/dev/random")
      continue;
    struct stat status {};
    if (stat(name.data(), &status) == 0)
      is_plain &= S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);  // NOLINT: it ends in NUL
    note(files, {name, status.st_dev, status.st_ino});
  }
  return is_plain;
}

void Descriptors::read_path(const Value& path, bool opens) {
  if (is_leaving(world_.state.phase)) return memory_.read_string(path);
  if (!note_paths(read_, path) && opens)
    world_.report.object("the loop reads a device or FIFO, which all connections share");
  State& state = world_.state;
  if (state.phase != Phase::kServing) return;
  world_.report.verdict.reads_files = true;
  // A web server asks about the script that the client names. A fixed name is more like a lock or a flag.
  if (opens || memory_.constant_strings(path)) state.note(kHasReadFile);
  if (opens && state.cell_at(kHasOldStatus) != nullptr)
    world_.findings.clash_with_programs = "may wait between asking about a file and opening it";
  opens ? state.erase({kHasFileStatus, kHasFileStatus + 8}) : state.note(kHasFileStatus);
}

uintptr_t Descriptors::open(const Value& path, std::optional<int64_t> flags, const char* function) {
  const int64_t kind = flags.value_or(O_RDWR) & (O_ACCMODE | O_APPEND | O_TRUNC | O_EXCL);
  if (kind == O_RDONLY && (*flags & O_CREAT) == 0) {
    read_path(path, true);
    return kOwnDescriptor;
  }
  if (kind == (O_WRONLY | O_APPEND) && !is_leaving(world_.state.phase)) {
    note_paths(appended_, path);
    return kLogDescriptor;
  }
  memory_.read_string(path);
  const auto names = memory_.constant_strings(path);
  const char* name = names && names->size() == 1 ? names->front().data() : nullptr;
  if (is_leaving(world_.state.phase) || (name != nullptr && names->front() == "/dev/null"))
    return kOwnDescriptor;
  if (name != nullptr) world_.report.object("%s opens the file '%.100s' for writing", function, name);
  world_.report.object("%s may open a file for writing", function);
  return kOwnDescriptor;
}

void Descriptors::check_logs() {
  if (!appended_.empty() && std::ranges::count(read_, kAnyFile, &File::inode) != 0)
    world_.report.object("the loop may read a file that it appends to");
  for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {  // printf and perror name no descriptor.
    if (struct stat status{}; fstat(number, &status) == 0 && S_ISREG(status.st_mode))
      note(appended_, {{}, status.st_dev, status.st_ino});
  }
  const auto last_part = [](std::string_view path) {
    path.remove_prefix(path.rfind('/') + 1);
    return path;
  };
  for (const File& log : appended_) {
    if (world_.image.maps_file(log.inode))
      world_.report.object("the loop writes a file that the program has mapped");
    for (const File& file : read_) {
      // A file that a client names is not taken to be the log, unless clients name logs too.
      const bool is_unnamed = log.path.empty() && log.inode == 0;
      const bool is_same = log.inode != 0 ? log.inode == file.inode && log.device == file.device
                                          : last_part(log.path) == last_part(file.path);
      if (!is_unnamed && !is_same) continue;
      const std::string_view name = file.path.empty() ? log.path : file.path;
      if (!name.empty())
        world_.report.object("the loop both appends to and reads the file '%.*s'",
                             std::min<int>(name.size(), 100), name.begin());
      world_.report.object("the loop may read a file that it appends to");
    }
  }
}

}  // namespace coshim::analysis
