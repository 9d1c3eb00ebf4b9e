// descriptors.h: what a handler may do with descriptors, streams and files.
#pragma once

#include <sys/types.h>

#include "shim/x86_64/analysis/memory.h"

namespace coshim::analysis {

enum class Use : uint8_t { kInput, kOutput, kControl, kInspect, kReadAt, kClose };

class Descriptors {
 public:
  Descriptors(World& world, Memory& memory) : world_(world), memory_(memory) {}

  // `handle` is a descriptor, of width 4, or a FILE. Returns whether it may be a log file, other than
  // the standard output and error. `function` is for the message.
  bool use(const Value& handle, Use use, const char* function);
  // The descriptor behind a FILE.
  Value number_of(const Value& file);

  // The base of the resulting descriptor.
  uintptr_t open(const Value& path, std::optional<int64_t> flags, const char* function);
  void read_path(const Value& path, bool opens);

  // A file that handlers append to is a log only if they do not also read it.
  void check_logs();

 private:
  struct File {
    std::string_view path;  // Empty if unknown.
    dev_t device = 0;
    ino_t inode = 0;
  };

  bool use_inherited(int number, Use use, const char* function);
  std::optional<int> inherited_number(uintptr_t file);
  void note(Vector<File>& files, const File& file);
  // False if a path names something that readers consume, such as a FIFO.
  bool note_paths(Vector<File>& files, const Value& path);

  World& world_;
  Memory& memory_;
  Vector<File> appended_;
  Vector<File> read_;
};

inline bool may_be_back_end(const Value& handle) {
  return std::ranges::binary_search(handle.bases(), kBackEnd);
}

inline bool may_be_client(const Value& handle) {
  return std::ranges::binary_search(handle.bases(), kOwnDescriptor);
}

// On the way out, or in a signal handler, a program may do as it likes with what it owns.
inline bool is_leaving(Phase phase) {
  return phase == Phase::kListenerClosed || phase == Phase::kSignalHandler;
}

}  // namespace coshim::analysis
