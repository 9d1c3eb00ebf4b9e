// Blocks of one size class are cut from aligned spans, so a block's address leads to its span.
#include "core/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>

#include "asm/syscall.h"
#include "core/list.h"
#include "core/lock.h"

namespace coshim {
namespace {

constexpr size_t kSpanBytes = size_t{256} << 10;
constexpr size_t kStepsPerDoubling = 8;

struct FreeBlock {
  FreeBlock* next;
};

struct alignas(64) Span {
  Link<Span> link;  // linked while it has room
  FreeBlock* freed = nullptr;
  size_t cut = sizeof(Span);  // pages beyond this offset are untouched
  size_t live = 0;
};

struct SizeClass {
  Lock lock;
  List<Span> open;
};

constexpr size_t step_shift(size_t bytes) {
  return std::max<size_t>(std::bit_width(bytes - 1), 8) - std::bit_width(kStepsPerDoubling);
}

constexpr size_t class_index(size_t bytes) {
  return (step_shift(bytes) - 4) * kStepsPerDoubling + ((bytes - 1) >> step_shift(bytes));
}

constinit SizeClass classes[class_index(kLargestBlock) + 1];

Span* map_span() {
  char* pages = static_cast<char*>(map_pages(2 * kSpanBytes));
  if (!pages) return nullptr;
  const size_t skip = -reinterpret_cast<uintptr_t>(pages) % kSpanBytes;
  if (skip != 0) unmap_pages(pages, skip);
  unmap_pages(pages + skip + kSpanBytes, kSpanBytes - skip);
  return new (pages + skip) Span;
}

}  // namespace

void* map_pages(size_t bytes, int extra_flags) {
#ifdef SYS_mmap2
  constexpr long kMap = SYS_mmap2;
#else
  constexpr long kMap = SYS_mmap;
#endif
  const int flags = MAP_PRIVATE | MAP_ANONYMOUS | extra_flags;
  const long address = raw::call(kMap, nullptr, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
  return raw::failed(address) ? nullptr : reinterpret_cast<void*>(address);
}

void unmap_pages(void* pages, size_t bytes) { raw::call(SYS_munmap, pages, bytes); }

size_t usable_size(size_t bytes) {
  bytes = std::max<size_t>(bytes, 1);
  return bytes > kLargestBlock ? bytes : ((bytes - 1) | ((size_t{1} << step_shift(bytes)) - 1)) + 1;
}

void* allocate(size_t bytes) {
  if (bytes > kLargestBlock) return map_pages(bytes);
  bytes = usable_size(bytes);
  SizeClass& size_class = classes[class_index(bytes)];
  const Guard guard(size_class.lock);
  Span* span = size_class.open.front();
  if (!span) {
    span = map_span();
    if (!span) return nullptr;
    size_class.open.push_front(*span);
  }
  void* block = span->freed;
  if (block) {
    span->freed = span->freed->next;
  } else {
    block = reinterpret_cast<char*>(span) + span->cut;
    span->cut += bytes;
  }
  ++span->live;
  if (!span->freed && span->cut + bytes > kSpanBytes) size_class.open.remove(*span);
  return block;
}

void release(void* block, size_t bytes) {
  if (!block) return;
  if (bytes > kLargestBlock) return unmap_pages(block, bytes);
  SizeClass& size_class = classes[class_index(usable_size(bytes))];
  Span& span = *reinterpret_cast<Span*>(reinterpret_cast<uintptr_t>(block) & ~(kSpanBytes - 1));
  const Guard guard(size_class.lock);
  span.freed = new (block) FreeBlock{span.freed};
  if (!span.link.is_linked()) size_class.open.push_back(span);
  // The last open span stays, or one block coming and going would map and unmap it each time.
  if (--span.live == 0 && size_class.open.front() != size_class.open.back()) {
    size_class.open.remove(span);
    unmap_pages(&span, kSpanBytes);
  }
}

void lock_allocator() {
  for (SizeClass& size_class : classes) size_class.lock.lock();
}

void unlock_allocator() {
  for (SizeClass& size_class : classes) size_class.lock.unlock();
}

void abandon_allocations() {
  for (SizeClass& size_class : classes) new (&size_class) SizeClass;
}

}  // namespace coshim
