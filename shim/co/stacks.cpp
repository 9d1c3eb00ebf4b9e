#include "shim/co/stacks.h"

#include <algorithm>
#include <cerrno>
#include <span>

#include "shim/co/routine.h"

namespace coshim::co {
namespace {

size_t stack_bytes(int wanted) {
  constexpr int kMost = 8 << 20;
  const size_t bytes = wanted <= 0 ? stCoRoutineAttr_t().stack_size : std::min(wanted, kMost);
  return (bytes + page_size() - 1) / page_size() * page_size();
}

}  // namespace

StackCache::~StackCache() {
  for (Stack& stack : std::span(kept_, count_)) stack.unmap();
}

Stack StackCache::take(int wanted_bytes) {
  const size_t bytes = stack_bytes(wanted_bytes);
  for (size_t i = count_; i-- != 0;) {
    if (kept_[i].size() == bytes) return std::exchange(kept_[i], kept_[--count_]);
  }
  return Stack::map(bytes);
}

void StackCache::give_back(Stack stack) {
  constexpr size_t kLargestKept = size_t{256} << 10;
  if (count_ == std::size(kept_) || stack.size() > kLargestKept) return stack.unmap();
  kept_[count_++] = stack;
}

}  // namespace coshim::co

using namespace coshim;
using namespace coshim::co;

stShareStack_t::~stShareStack_t() {
  for (const Slot& slot : slots) {
    if (slot.stack) destroy(slot.stack);
  }
}

SharedStack* stShareStack_t::take(const void* thread) {
  const Guard guard(lock);
  if (users != 0 && owner != thread) return nullptr;
  owner = thread;
  ++users;
  return slots[next++ % count].stack;
}

stShareStack_t* co_alloc_sharestack(int count, int size) {
  constexpr int kMost = 1 << 16;
  if (count <= 0 || count > kMost) {
    refuse(EINVAL, __func__, "the count must be from 1 to 65536");
    return nullptr;
  }
  auto* stacks = create<stShareStack_t>(count);
  const auto fill = [&](stShareStack_t::Slot& slot) {
    slot.memory = Stack::map(stack_bytes(size));
    if (slot.memory) slot.stack = create<SharedStack>(slot.memory.top);
    return slot.stack != nullptr;
  };
  if (stacks && stacks->slots && std::ranges::all_of(stacks->slots, fill)) return stacks;
  if (stacks) destroy(stacks);
  fail(ENOMEM);
  return nullptr;
}

int co_free_sharestack(stShareStack_t* stacks) {
  if (stacks && stacks->users != 0) return refuse(EBUSY, __func__, "its coroutines must be released first");
  if (stacks) destroy(stacks);
  return 0;
}
