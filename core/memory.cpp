// Blocks of one size class are cut from aligned spans, so a block's address leads to its span.
#include "core/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>

#include "asm/syscall.h"
#include "core/list.h"
#include "core/lock.h"

namespace coshim {
namespace {

constexpr size_t kSpanBytes = size_t{256} << 10;
constexpr size_t kStepsPerDoubling = 8;

// Each class in use has a span, which counts towards the program's limits.
constexpr size_t span_bytes_for(size_t block) { return block <= 4096 ? kSpanBytes / 4 : kSpanBytes; }

struct FreeBlock {
  FreeBlock* next;
};

struct alignas(64) Span {
  Link<Span> link;  // linked while it has room
  FreeBlock* freed = nullptr;
  size_t cut = sizeof(Span);  // pages beyond this offset are untouched
  size_t live = 0;
  bool is_from_reserve = false;  // so it might not be had again, and is never unmapped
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

char* map_spans(size_t count, size_t bytes, int extra_flags = 0) {
  char* pages = static_cast<char*>(map_pages((count + 1) * bytes, extra_flags));
  if (!pages) return nullptr;
  const size_t skip = -reinterpret_cast<uintptr_t>(pages) % bytes;
  if (skip != 0) unmap_pages(pages, skip);
  unmap_pages(pages + skip + count * bytes, bytes - skip);
  return pages + skip;
}

// Runs of spans. The lock comes after a size class's.
struct Reserve {
  struct Run {
    char* start;
    size_t spans;
  };

  static size_t spans_for(size_t blocks) {
    constexpr size_t kForOthers = 6;
    return blocks / ((kSpanBytes - sizeof(Span)) / kLargestBlock) + 1 + kForOthers;
  }
  // From the last run, which must have that many.
  char* take(size_t count) {
    Run& run = runs[run_count - 1];
    spans -= count;
    run.spans -= count;
    run_count -= run.spans == 0;
    return run.start + run.spans * kSpanBytes;
  }

  Lock lock;
  std::atomic<size_t> spans = 0;
  size_t run_count = 0;
  Run runs[128] = {};
};

constinit Reserve reserve;

Span* map_span(size_t bytes) {
  if (char* pages = map_spans(1, bytes)) return new (pages) Span;
  const Guard guard(reserve.lock);
  Span* span = reserve.spans != 0 ? new (reserve.take(1)) Span : nullptr;
  if (span) span->is_from_reserve = true;
  return span;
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
    span = map_span(span_bytes_for(bytes));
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
  if (!span->freed && span->cut + bytes > span_bytes_for(bytes)) size_class.open.remove(*span);
  return block;
}

void release(void* block, size_t bytes) {
  if (!block) return;
  if (bytes > kLargestBlock) return unmap_pages(block, bytes);
  SizeClass& size_class = classes[class_index(usable_size(bytes))];
  const size_t span_bytes = span_bytes_for(usable_size(bytes));
  Span& span = *reinterpret_cast<Span*>(reinterpret_cast<uintptr_t>(block) & -span_bytes);
  const Guard guard(size_class.lock);
  span.freed = new (block) FreeBlock{span.freed};
  if (!span.link.is_linked()) size_class.open.push_back(span);
  // The last open span stays, or one block coming and going would map and unmap it each time.
  if (--span.live == 0 && !span.is_from_reserve && size_class.open.front() != size_class.open.back()) {
    size_class.open.remove(span);
    unmap_pages(&span, span_bytes);
  }
}

bool reserve_blocks(size_t count) {
  const size_t wanted = Reserve::spans_for(count);
  if (reserve.spans.load(std::memory_order_relaxed) >= wanted) return true;
  const Guard guard(reserve.lock);
  if (reserve.spans >= wanted) return true;
  if (reserve.run_count == std::size(reserve.runs)) return false;
  // It grows by a share of its size, so that the runs are few.
  const size_t missing = wanted - reserve.spans;
  for (size_t extra = wanted / 4;; extra /= 2) {
    if (char* start = map_spans(missing + extra, kSpanBytes, MAP_NORESERVE)) {
      reserve.runs[reserve.run_count++] = {start, missing + extra};
      reserve.spans += missing + extra;
      return true;
    }
    if (extra == 0) return false;
  }
}

void trim_reserve(size_t count) {
  const Guard guard(reserve.lock);
  for (const size_t wanted = count == 0 ? 0 : Reserve::spans_for(count); reserve.spans > wanted;) {
    const size_t spans = std::min(reserve.spans - wanted, reserve.runs[reserve.run_count - 1].spans);
    unmap_pages(reserve.take(spans), spans * kSpanBytes);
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
  new (&reserve) Reserve;
}

}  // namespace coshim
