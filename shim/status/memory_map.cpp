#include "shim/status/memory_map.h"

#include <charconv>

namespace coshim {

// A line is "BEGIN-END rwxp OFFSET DEVICE INODE PATH".
std::optional<Mapping> MemoryMap::next() {
  const auto line = file_.next_line();
  if (!line) return std::nullopt;
  Mapping mapping;
  const char* dash = std::from_chars(line->begin(), line->end(), mapping.begin, 16).ptr;
  const char* rights = std::from_chars(dash + 1, line->end(), mapping.end, 16).ptr + 1;
  const auto names = [&](const char* text) { return line->find(text) != line->npos; };
  mapping.is_readable = rights[0] == 'r' && !names(" [vvar");  // Reading that can fault.
  mapping.is_file = names("/");
  mapping.is_heap = !mapping.is_file && names("[heap]");
  mapping.is_writable = rights[1] == 'w';
  mapping.is_shared = rights[3] == 's';
  mapping.is_executable = rights[2] == 'x';
  const size_t device = line->find(':');
  std::from_chars(line->begin() + line->find(' ', device) + 1, line->end(), mapping.inode);
  mapping.is_memory = names(" /dev/zero") || names(" /dev/shm/") || names(" /SYSV") || names(" /memfd:");
  return mapping;
}

}  // namespace coshim
