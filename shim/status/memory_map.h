// The process's own mappings, from /proc/self/maps.
#pragma once

#include <cstdint>

#include "shim/status/text_file.h"

namespace coshim {

struct Mapping {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  bool is_readable = false;
  bool is_writable = false;
  bool is_shared = false;
  bool is_executable = false;
  bool is_file = false;
  bool is_heap = false;
  uint64_t inode = 0;      // of its file, if it has one
  bool is_memory = false;  // shared memory, as opposed to a file's contents or a device

  size_t size() const { return end - begin; }
};

class MemoryMap {
 public:
  bool is_open() const { return file_.is_open(); }
  std::optional<Mapping> next();

 private:
  TextFile file_{"/proc/self/maps"};
};

}  // namespace coshim
