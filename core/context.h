// A line of execution that can be suspended, on a stack of its own or on one that it shares.
#pragma once

#include <cstddef>
#include <cstdint>

#include "asm/context.h"

namespace coshim {

class Context;

// A stack that many contexts run on, each at the same addresses. The occupant's frames stay in place
// until another context needs the stack; only then are they copied out, to a buffer of their size.
// So nothing may hold a pointer into a suspended context's frames.
class SharedStack {
 public:
  explicit SharedStack(char* top) : top_(top) {}
  SharedStack(const SharedStack&) = delete;

  char* top() const { return top_; }
  Context* occupant() const { return occupant_; }

  // Copies the suspended occupant out. False, with nothing changed, when memory has run out.
  [[nodiscard]] bool vacate();

 private:
  friend class Context;
  void admit(Context& context);
  [[noreturn]] static void relay(void* stack);

  char* top_;
  Context* occupant_ = nullptr;
  Context* incoming_ = nullptr;
  // Where the copying runs when one context on this stack switches straight to another. A signal
  // handler may run here too; only the pages that are used cost memory.
  alignas(16) char relay_stack_[64 << 10];
};

// A new Context stands for whatever is running now, and gets its contents when that switches away.
class Context {
 public:
  using Entry = void (*)(void*);  // must not return

  Context() = default;
  Context(const Context&) = delete;
  ~Context() { discard(); }

  void start_on(void* stack_top, Entry entry, void* argument);
  // False when memory has run out.
  [[nodiscard]] bool start_on(SharedStack& stack, Entry entry, void* argument);
  // Declares that the code running now, on a vacant shared stack, is this context.
  void occupy(SharedStack& stack);
  // Becomes a second copy of a context that has been copied out. False when memory has run out.
  [[nodiscard]] bool copy_from(const Context& original);
  // Forgets the frames, which will never run again.
  void discard();

  // Suspends the caller, which must be this context.
  void switch_to(Context& target) {
    if (target.is_copied_out()) [[unlikely]]
      return swap_stack_for(target);
    coshim_switch_context(&stack_pointer_, target.stack_pointer_);
  }
  // As switch_to, and then calls after(a, b). It is fastest as the caller's last statement.
  using After = void (*)(void*, void*);
  void switch_to(Context& target, After after, void* a, void* b) {
    if (target.is_copied_out()) [[unlikely]]
      return swap_stack_for(target, after, a, b);
    coshim_switch_context_then(&stack_pointer_, target.stack_pointer_, after, a, b);
  }

  char* stack_pointer() const { return static_cast<char*>(stack_pointer_); }
  SharedStack* shared_stack() const { return shared_; }
  bool is_copied_out() const { return shared_ && shared_->occupant_ != this; }
  // The bytes from the stack pointer to the top of the shared stack, while they are copied out.
  const char* saved_frames() const { return saved_; }

 private:
  friend class SharedStack;
  size_t live_bytes() const { return shared_->top_ - stack_pointer(); }
  bool save(const char* frames);
  void* make_room_for(Context& target);
  void swap_stack_for(Context& target);
  void swap_stack_for(Context& target, After after, void* a, void* b);

  void* stack_pointer_ = nullptr;
  SharedStack* shared_ = nullptr;
  char* saved_ = nullptr;
  size_t saved_capacity_ = 0;
};

}  // namespace coshim
