#include "shim/threads/scheduler/placement.h"

#include "core/memory.h"
#include "core/stack.h"
#include "shim/threads/scheduler/stacks.h"
#include "shim/threads/scheduler/table.h"

namespace coshim::threads {
namespace {

constexpr size_t kBytes = (sizeof(Thread) + kCacheLine - 1) / kCacheLine * kCacheLine;
// A smaller stack may have been sized to the byte.
constexpr ptrdiff_t kRoomyStack = 64 << 10;
// Samples are taken only as the peak grows, so that threads which come and go pay nothing.
constexpr size_t kSampleEvery = 32;

COSHIM_PER_PROCESS std::atomic<bool> stacks_have_room = false;
COSHIM_PER_PROCESS size_t sampled_at_size = 0;
COSHIM_PER_PROCESS pid_t sampled_id = 0;

// Stacks begin as zeros, so the first word that is not shows how deep the frames have been in this page.
bool has_room(const Thread& parked) {
  const char* end = parked.context.stack_pointer();
  const char* deepest = end - reinterpret_cast<uintptr_t>(end) % page_size();
  for (uintptr_t word = 0; deepest < end && copy_in(word, deepest) && word == 0;) deepest += sizeof word;
  return (reinterpret_cast<uintptr_t>(deepest) + (parked.is_on_stack ? kBytes : 0)) % page_size() >= kBytes;
}

}  // namespace

Thread* create_thread(Environment& environment, char* stack_base, char*& stack_top) {
  // The program may have other uses for a stack that it supplied.
  if (!stacks_have_room.load(std::memory_order_relaxed) || stack_top - stack_base < kRoomyStack ||
      !is_glibc_stack(stack_base))
    return create<Thread>(environment);
  stack_top -= reinterpret_cast<uintptr_t>(stack_top) % kCacheLine + kBytes;
  auto* thread = new (stack_top) Thread(environment);
  thread->is_on_stack = true;
  return thread;
}

void destroy_thread(Thread& thread) {
  if (thread.registers) thread.registers->release();
  thread.is_on_stack ? thread.~Thread() : destroy(&thread);
}

void sample_stack_depth(const Thread& newest) {
  if (table.size() < sampled_at_size + kSampleEvery) return;
  sampled_at_size = table.size();
  const Thread* earlier = table.find(std::exchange(sampled_id, newest.id));
  if (earlier && earlier->is_waiting()) stacks_have_room.store(has_room(*earlier), std::memory_order_relaxed);
}

}  // namespace coshim::threads
