#include "shim/overlap/shared_state.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"

namespace coshim::overlap {

SharedState::~SharedState() { release(upper_frames_, upper_bytes()); }

void SharedState::become_original(Context& scheduler) {
  original_.occupy(stack_);
  original_.switch_to(scheduler);
}

bool SharedState::remember(std::span<const code::Range> scratch) {
  upper_frames_ = static_cast<char*>(allocate(upper_bytes()));
  if (!upper_frames_) return false;
  std::memcpy(upper_frames_, stack_.top(), upper_bytes());
  return scratch_.remember(scratch);
}

void SharedState::tidy() {
  if (holder_->context.shared_stack() != &stack_) std::memcpy(stack_.top(), upper_frames_, upper_bytes());
  holder_ = nullptr;
}

bool SharedState::clear() {
  if (!holder_) return stack_.vacate();
  if (!scratch_.take(holder_->scratch)) return false;
  SharedStack* stack = holder_->context.shared_stack();  // Null once it has crashed.
  if (stack && !stack->vacate()) {
    Scratch::put_back(holder_->scratch);
    return false;
  }
  if (stack) deepest_ = std::min(deepest_, holder_->context.stack_pointer());
  tidy();
  return true;
}

bool SharedState::copy_original(Connection& connection) { return connection.context.copy_from(original_); }

void SharedState::switch_to(Connection& connection) {
  if (holder_ != &connection) Scratch::put_back(connection.scratch);
  holder_ = &connection;
}

void SharedState::wipe_stack() {
  char* unused = original_.stack_pointer();
  // Smaller copies are made whole anyway.
  if (static_cast<size_t>(stack_.top() - deepest_) > kLargestBlock && deepest_ < unused)
    std::memset(deepest_, 0, unused - deepest_);
}

void SharedState::remove(Connection& connection) {
  if (holder_ == &connection) {
    scratch_.reset();
    tidy();
  }
  Scratch::discard(connection.scratch);
  connection.context.discard();
}

void SharedState::give_whole_stack() {
  holder_->context.discard();
  holder_->context.occupy(whole_stack_);
}

}  // namespace coshim::overlap
