#include "core/stack.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstdint>

#include "asm/syscall.h"
#include "core/memory.h"

namespace coshim {

// A constant, since asking libc needs a thread pointer. It is the largest that the architecture has.
size_t page_size() {
#ifdef __aarch64__
  return size_t{64} << 10;
#else
  return size_t{4} << 10;
#endif
}

bool install_guard_region(void* pages, size_t bytes) {
  // Emulators accept advice that they do not know, so see that the kernel refuses to read the page.
  return raw::call(SYS_madvise, pages, bytes, kMadviseGuardInstall) == 0 &&
         raw::call(SYS_rt_sigprocmask, -1, pages, nullptr, 8) == -EFAULT;
}

Stack Stack::map(size_t bytes) {
  const size_t page = page_size();
  if (bytes > SIZE_MAX - 2 * page) return {};
  const size_t total = (bytes + page - 1) / page * page + page;
  char* pages = static_cast<char*>(map_pages(total, MAP_STACK | MAP_NORESERVE));
  if (!pages) return {};
  if (!install_guard_region(pages, page) && raw::call(SYS_mprotect, pages, page, PROT_NONE) != 0) {
    unmap_pages(pages, total);
    return {};
  }
  return {pages + page, pages + total};
}

void Stack::unmap() {
  if (top) unmap_pages(bottom - page_size(), size() + page_size());
  *this = {};
}

}  // namespace coshim
