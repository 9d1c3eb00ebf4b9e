#include "core/context.h"

#include <algorithm>
#include <cstring>
#include <iterator>

#include "core/memory.h"
#include "core/message.h"

namespace coshim {

bool SharedStack::vacate() {
  if (occupant_ && !occupant_->save(occupant_->stack_pointer())) return false;
  occupant_ = nullptr;
  return true;
}

void SharedStack::admit(Context& context) {
  if (!vacate()) fatal("no memory is left to copy a shared stack into");
  std::memcpy(context.stack_pointer_, context.saved_, context.live_bytes());
  occupant_ = &context;
}

void SharedStack::relay(void* stack) {
  auto& self = *static_cast<SharedStack*>(stack);
  self.admit(*self.incoming_);
  void* abandoned = nullptr;
  coshim_switch_context(&abandoned, self.incoming_->stack_pointer_);
  __builtin_unreachable();
}

void Context::start_on(void* stack_top, Entry entry, void* argument) {
  discard();
  stack_pointer_ = coshim_make_context(stack_top, entry, argument);
}

bool Context::start_on(SharedStack& stack, Entry entry, void* argument) {
  discard();
  // The stack may be occupied, so the first frame starts out as a copy.
  alignas(16) char frame[kInitialContextBytes];
  const char* start = static_cast<char*>(coshim_make_context(std::end(frame), entry, argument));
  shared_ = &stack;
  stack_pointer_ = stack.top_ - (std::end(frame) - start);
  return save(start);
}

void Context::occupy(SharedStack& stack) {
  shared_ = &stack;
  stack.occupant_ = this;
}

bool Context::copy_from(const Context& original) {
  discard();
  shared_ = original.shared_;
  stack_pointer_ = original.stack_pointer_;
  return save(original.saved_);
}

void Context::discard() {
  if (!shared_) return;
  if (shared_->occupant_ == this) shared_->occupant_ = nullptr;
  release(saved_, saved_capacity_);
  shared_ = nullptr;
  saved_ = nullptr;
  saved_capacity_ = 0;
}

bool Context::save(const char* frames) {
  const size_t bytes = live_bytes();
  if (bytes > saved_capacity_ || bytes < saved_capacity_ / 2) {
    const size_t capacity = usable_size(bytes);
    if (char* buffer = static_cast<char*>(allocate(capacity))) {
      release(saved_, saved_capacity_);
      saved_ = buffer;
      saved_capacity_ = capacity;
    } else if (bytes > saved_capacity_) {
      return false;
    }
  }
  if (bytes <= kLargestBlock) {
    std::memcpy(saved_, frames, bytes);
    return true;
  }
  // The buffer has pages of its own, which cost nothing until written. Large frames are mostly unused arrays.
  constexpr size_t kPage = 4096;
  for (size_t at = 0; at < bytes; at += kPage) {
    const size_t size = std::min(kPage, bytes - at);
    if (std::memcmp(saved_ + at, frames + at, size) != 0) std::memcpy(saved_ + at, frames + at, size);
  }
  return true;
}

// Returns the stack pointer to switch to.
inline void* Context::make_room_for(Context& target) {
  SharedStack& stack = *target.shared_;
  if (shared_ != &stack) {
    stack.admit(target);
    return target.stack_pointer_;
  }
  stack.incoming_ = &target;
  return coshim_make_context(std::end(stack.relay_stack_), SharedStack::relay, &stack);
}

void Context::swap_stack_for(Context& target) {
  coshim_switch_context(&stack_pointer_, make_room_for(target));
}

void Context::swap_stack_for(Context& target, After after, void* a, void* b) {
  coshim_switch_context_then(&stack_pointer_, make_room_for(target), after, a, b);
}

}  // namespace coshim
