// The program's own stack and scratch, which one connection holds at a time. The holder stays in place
// until another needs them.
#pragma once

#include "core/context.h"
#include "shim/overlap/connection.h"

namespace coshim::overlap {

// As far as it can grow.
inline constinit code::Range main_stack;

inline bool is_on_main_stack(const void* address) {
  return main_stack.contains(reinterpret_cast<uintptr_t>(address));
}

class SharedState {
 public:
  // The loop writes only below `top`. The program's frames end at `end`.
  SharedState(char* top, char* end) : stack_(top), whole_stack_(end) {}
  ~SharedState();

  // Makes the caller the original of all connections, and continues `scheduler`. It then returns in each
  // copy.
  void become_original(Context& scheduler);

  // These three return false when memory has run out.
  [[nodiscard]] bool remember(std::span<const code::Range> scratch);
  [[nodiscard]] bool clear();
  [[nodiscard]] bool copy_original(Connection& connection);

  // The state must be clear, or the connection's already.
  void switch_to(Connection& connection);
  // For a connection that is between clients. What others have left on the stack would swell its copies.
  void wipe_stack();
  void remove(Connection& connection);
  char* stack_end() const { return whole_stack_.top(); }
  Connection* holder() const { return holder_; }

  // For a holder that has left the loop and may write to any frame: the others must still find the old ones.
  void give_whole_stack();

 private:
  size_t upper_bytes() const { return whole_stack_.top() - stack_.top(); }
  void tidy();

  SharedStack stack_;
  SharedStack whole_stack_;
  Context original_;
  Scratch scratch_;
  Connection* holder_ = nullptr;
  char* deepest_ = stack_.top();  // of the frames that have been copied out
  char* upper_frames_ = nullptr;
};

}  // namespace coshim::overlap
