// Stack memory.
#pragma once

#include <cstddef>

namespace coshim {

size_t page_size();

inline constexpr int kMadviseGuardInstall = 102;

// Makes pages fault. A guard region (Linux 6.13) does so without splitting their mapping, but is listed as
// readable, which misleads programs that scan their memory. So it is used only once there are many guards.
bool install_guard(void* pages, size_t bytes);
// For a guard that is being unmapped.
void forget_guard();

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
