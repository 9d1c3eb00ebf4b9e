// Stack memory.
#pragma once

#include <cstddef>

namespace coshim {

size_t page_size();

inline constexpr int kMadviseGuardInstall = 102;

// Makes pages fault without splitting their mapping. False before Linux 6.13.
bool install_guard_region(void* pages, size_t bytes);

// A mapped stack with a guard page beneath it. A plain value: its owner calls unmap.
struct Stack {
  char* bottom = nullptr;
  char* top = nullptr;

  // The size is rounded up to whole pages. The result is empty when memory has run out.
  static Stack map(size_t bytes);
  void unmap();

  explicit operator bool() const { return top != nullptr; }
  size_t size() const { return top - bottom; }
};

}  // namespace coshim
