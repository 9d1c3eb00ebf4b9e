// For architectures without the preload, where no fault handler of ours could abandon a copy.
#include <cstring>

#include "asm/user_copy.h"

bool coshim_user_copy(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return true;
}
