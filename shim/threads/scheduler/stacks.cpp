#include "shim/threads/scheduler/stacks.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/memory.h"
#include "core/stack.h"
#include "shim/threads/scheduler/monitor.h"

namespace coshim::threads {

struct StackMapping {
  ~StackMapping() {
    if (guard != 0) forget_guard();
  }

  Link<StackMapping> link;  // in its bucket while glibc has it, else among the kept
  char* base = nullptr;
  size_t size = 0;
  uint32_t guard = 0;       // the bytes at the base that fault
  uint32_t top_bytes = 0;   // the thread's control block and TLS, which glibc expects to be zero
  bool is_altered = false;  // it may no longer be like a new mapping, so it is not kept
  bool has_guard_of_glibc = false;
  Nanoseconds trimmed_at = 0;
  Nanoseconds kept_at = 0;
};

namespace {

constexpr Nanoseconds kKeepFor = kSecond;
// A stack that changes hands often is trimmed no more often than this.
constexpr Nanoseconds kTrimEvery = 500 * kMillisecond;
constexpr size_t kBuckets = 4093;
constexpr int kMostTried = 16;

struct Stacks {
  Lock lock;
  uint64_t orders;          // a bit for each that a stack has had
  List<StackMapping> kept;  // the most recently used first
  List<StackMapping> buckets[kBuckets];
};

COSHIM_PER_PROCESS Stacks* stacks = nullptr;

// Stacks of up to 2^order bytes are hashed by the block of that size in which they begin.
int order_of(const StackMapping& stack) { return std::bit_width(stack.size - 1); }

List<StackMapping>& bucket_of(const StackMapping& stack) {
  return stacks->buckets[(reinterpret_cast<uintptr_t>(stack.base) >> order_of(stack)) % kBuckets];
}

// Those that glibc has, and that overlap a range. Needs the lock.
template <class Visitor>
void for_each_stack_in(const char* address, size_t size, Visitor visit) {
  const auto begin = reinterpret_cast<uintptr_t>(address);
  const uintptr_t end = begin + std::min(size, ~begin);
  for (uint64_t orders = stacks->orders; orders != 0; orders &= orders - 1) {
    const int order = std::countr_zero(orders);
    const uintptr_t first = std::max<uintptr_t>(begin >> order, 1) - 1;
    for (uintptr_t block = first; block <= end >> order && block < first + kBuckets; ++block) {
      stacks->buckets[block % kBuckets].visit([&](StackMapping& stack) {
        const auto base = reinterpret_cast<uintptr_t>(stack.base);
        if (base < end && begin < base + stack.size) visit(stack);
        return true;
      });
    }
  }
}

StackMapping* find(const char* base) {
  for (uint64_t orders = stacks->orders; orders != 0; orders &= orders - 1) {
    const uintptr_t block = reinterpret_cast<uintptr_t>(base) >> std::countr_zero(orders);
    for (StackMapping* stack = stacks->buckets[block % kBuckets].front(); stack; stack = stack->link.next) {
      if (stack->base == base) return stack;
    }
  }
  return nullptr;
}

StackMapping* reuse(size_t size) {
  StackMapping* stack = nullptr;
  {
    const Guard guard(stacks->lock);
    stack = stacks->kept.front();
    for (int tried = 0; stack && stack->size != size; ++tried)
      stack = tried < kMostTried ? stack->link.next : nullptr;
    if (!stack) return nullptr;
    stacks->kept.remove(*stack);
  }
  std::memset(stack->base + size - stack->top_bytes, 0, stack->top_bytes);
  return stack;
}

StackMapping* map_new(size_t size) {
  auto* stack = create<StackMapping>();
  if (!stack) return nullptr;
  // Without MAP_NORESERVE, fork would have to account for all the merged stacks at once.
  stack->base = static_cast<char*>(map_pages(size, MAP_STACK | MAP_NORESERVE));
  stack->size = size;
  stack->trimmed_at = now();
  if (stack->base) return stack;
  destroy(stack);
  return nullptr;
}

// glibc is about to change the guard of a stack from its own cache, by mprotect from `address`.
void hand_guard_back(const char* address) {
  constexpr int kMadviseGuardRemove = 103;
  const Guard guard(stacks->lock);
  for_each_stack_in(address, 1, [&](StackMapping& stack) {
    if (address > stack.base + stack.guard || std::exchange(stack.has_guard_of_glibc, true)) return;
    raw::call(SYS_madvise, stack.base, stack.guard, kMadviseGuardRemove);
    raw::call(SYS_mprotect, stack.base, stack.guard, PROT_NONE);
  });
}

// Makes the mapping what glibc believes it to be, and forgets it.
void disown(StackMapping& stack) {
  raw::call(SYS_mmap, stack.base, stack.size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_FIXED,
            -1, 0);
  {
    const Guard guard(stacks->lock);
    bucket_of(stack).remove(stack);
  }
  destroy(&stack);
}

bool protect_stack(Thread& self, const Call& call) {
  StackMapping* stack = self.stack_for_child;
  if (!stack && self.is_creating_thread) hand_guard_back(call.get<char*>(0));
  if (!stack || call.get<char*>(0) + call.get<size_t>(1) != stack->base + stack->size) return false;
  self.stack_for_child = nullptr;
  const size_t guard = call.get<char*>(0) - stack->base;
  if (call.get<int>(2) == (PROT_READ | PROT_WRITE) && guard <= UINT32_MAX) {
    if (stack->guard == guard) return true;
    if (stack->guard == 0 && install_guard(stack->base, guard)) {
      const Guard lock(stacks->lock);
      stack->guard = guard;
      return true;
    }
  }
  disown(*stack);
  return false;
}

bool trim_stack(Thread& self, const Call& call) {
  StackMapping* stack = self.stack;
  if (!stack || call.get<char*>(0) != stack->base || call.get<int>(2) != MADV_DONTNEED) return false;
  const Nanoseconds time = self.loop->turn_began();
  if (time - stack->trimmed_at < kTrimEvery) return true;
  stack->trimmed_at = time;
  return false;
}

}  // namespace

bool start_stacks() { return (stacks = static_cast<Stacks*>(map_pages(sizeof(Stacks)))) != nullptr; }

bool map_stack(Thread& self, const Call& call, long& result) {
  if (!self.is_creating_thread || call.get<void*>(0) || call.get<int>(2) != PROT_NONE ||
      call.get<int>(3) != (MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK)) {
    return false;
  }
  StackMapping* stack = reuse(call.get<size_t>(1));
  if (!stack) stack = map_new(call.get<size_t>(1));
  if (!stack) return false;
  stack->top_bytes = 0;
  const Guard guard(stacks->lock);
  stacks->orders |= uint64_t{1} << order_of(*stack);
  bucket_of(*stack).push_front(*stack);
  self.stack_for_child = stack;
  result = raw::word(stack->base);
  return true;
}

bool is_glibc_stack(const char* base) {
  const Guard guard(stacks->lock);
  return find(base) != nullptr;
}

void assign_stack(Thread& child, char* base, char* top) {
  const Guard guard(stacks->lock);
  child.stack = find(base);
  if (child.stack) child.stack->top_bytes = base + child.stack->size - top;
}

void note_altered(const char* address, size_t size) {
  const Guard guard(stacks->lock);
  for_each_stack_in(address, size, [](StackMapping& stack) { stack.is_altered = true; });
}

long sys_mprotect(Thread& self, const Call& call) {
  if (protect_stack(self, call)) return 0;
  note_altered(call.get<char*>(0), call.get<size_t>(1));
  return self.kernel_call(call);
}

long sys_madvise(Thread& self, const Call& call) {
  if (trim_stack(self, call)) return 0;
  const int advice = call.get<int>(2);
  if (advice != MADV_DONTNEED && advice != MADV_FREE) note_altered(call.get<char*>(0), call.get<size_t>(1));
  return self.kernel_call(call);
}

bool keep_stack(const Call& call) {
  StackMapping* stack = nullptr;
  bool was_empty = false;
  {
    const Guard guard(stacks->lock);
    stack = find(call.get<char*>(0));
    if (!stack || stack->size != call.get<size_t>(1))
      for_each_stack_in(call.get<char*>(0), call.get<size_t>(1), [](auto& each) { each.is_altered = true; });
    if (!stack) return false;
    bucket_of(*stack).remove(*stack);
    if (stack->top_bytes == 0 || stack->is_altered) {
      destroy(stack);
      return false;
    }
    was_empty = stacks->kept.empty();
    stack->kept_at = now();
    stacks->kept.push_front(*stack);
  }
  if (was_empty) monitor::wake_by(now() + kKeepFor);
  return true;
}

Nanoseconds trim_stacks(Nanoseconds time) {
  // In batches, so that the monitor is not away for long.
  constexpr int kBatch = 64;
  for (int count = 0; count < kBatch || time == kNever; ++count) {
    StackMapping* stack = nullptr;
    {
      const Guard guard(stacks->lock);
      stack = stacks->kept.back();
      if (!stack) return kNever;
      if (time < stack->kept_at + kKeepFor) return stack->kept_at + kKeepFor + kKeepFor / 4;
      stacks->kept.remove(*stack);
    }
    unmap_pages(stack->base, stack->size);
    destroy(stack);
  }
  return time;
}

}  // namespace coshim::threads
