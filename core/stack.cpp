#include "core/stack.h"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstdint>

#include "asm/syscall.h"
#include "core/memory.h"

namespace coshim {
namespace {

// At two mappings for each, a quarter of the usual vm.max_map_count.
constexpr size_t kManyGuards = 8192;
constinit std::atomic<size_t> guards = 0;

bool install_guard_region(void* pages, size_t bytes) {
  // Emulators accept advice that they do not know, so see that the kernel refuses to read the page.
  return raw::call(SYS_madvise, pages, bytes, kMadviseGuardInstall) == 0 &&
         raw::call(SYS_rt_sigprocmask, -1, pages, nullptr, 8) == -EFAULT;
}

}  // namespace

// A constant, since asking libc needs a thread pointer. It is the largest that the architecture has.
size_t page_size() {
#ifdef __aarch64__
  return size_t{64} << 10;
#else
  return size_t{4} << 10;
#endif
}

bool install_guard(void* pages, size_t bytes) {
  const bool is_one_of_many = guards++ >= kManyGuards;
  if ((is_one_of_many && install_guard_region(pages, bytes)) ||
      raw::call(SYS_mprotect, pages, bytes, PROT_NONE) == 0 || install_guard_region(pages, bytes))
    return true;
  forget_guard();
  return false;
}

void forget_guard() { --guards; }

Stack Stack::map(size_t bytes) {
  const size_t page = page_size();
  if (bytes > SIZE_MAX - 2 * page) return {};
  const size_t total = (bytes + page - 1) / page * page + page;
  char* pages = static_cast<char*>(map_pages(total, MAP_STACK | MAP_NORESERVE));
  if (!pages) return {};
  if (!install_guard(pages, page)) {
    unmap_pages(pages, total);
    return {};
  }
  return {pages + page, pages + total};
}

void Stack::unmap() {
  if (!top) return;
  unmap_pages(bottom - page_size(), size() + page_size());
  forget_guard();
  *this = {};
}

}  // namespace coshim
