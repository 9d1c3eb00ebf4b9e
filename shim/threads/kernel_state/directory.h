// The entries that getdents and getdents64 give.
#pragma once

#include <charconv>
#include <cstdint>
#include <cstring>

#include "shim/syscalls/table.h"

namespace coshim::threads {

// The older call has the type in the entry's last byte, and the name where the newer has the type.
struct [[gnu::packed]] DirectoryEntry {
  uint64_t inode;
  int64_t next;
  uint16_t length;

  static size_t name_offset(long call_number) {
    return sizeof(DirectoryEntry) + (call_number == SYS_getdents64);
  }

  // The name as a number, or -1.
  int number(long call_number) const {
    const char* name = reinterpret_cast<const char*>(this) + name_offset(call_number);
    int value = -1;
    std::from_chars(name, name + std::strlen(name), value);
    return value;
  }
};

}  // namespace coshim::threads
