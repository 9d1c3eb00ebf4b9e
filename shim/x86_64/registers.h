// Everything that the processor held when a thread trapped, and a stack on which to serve the trap.
// The thread's own stack may be small, and natively nothing would have been written to it.
#pragma once

#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "asm/x86_64/gate.h"
#include "shim/syscalls/call.h"

namespace coshim {

class Registers {
 public:
  static constexpr greg_t kSyscallBytes = 2;

  // Null when memory has run out.
  static Registers* allocate();
  void release();
  Registers* copy() const;
  // The stack lies just below the object.
  char* stack_top() { return reinterpret_cast<char*>(this); }

  // From a frame of the kernel's. An address in a stub becomes the one that it stands for in libc.
  void save(const ucontext_t& context, const siginfo_t& cause);
  // Continues the thread, giving the kernel this mask and this alternate stack.
  [[noreturn]] void load(uint64_t mask, const stack_t& signal_stack);
  // These two spare a trip through the kernel, for a thread with no state but what thread_state.h switches.
  // As a trap at the end of the call would have. False until there has been a real one to learn from.
  bool save(const GateFrame& frame);
  // Leaves the kernel's mask and alternate stack as they are. Returns if the kernel must check the registers.
  void try_to_resume();
  // As load, without going back into a stub, for a thread that dies on arrival: debuggers cannot unwind one.
  [[noreturn]] void load_as_saved(uint64_t mask, const stack_t& signal_stack);

  // The kernel gives a signal handler default rights to protection keys, but a call is served with the
  // thread's, and may change them.
  void load_key_rights() const;
  void save_key_rights();

  const siginfo_t& cause() const { return cause_; }
  Call call() const;
  // Makes a call that came by another interface of the kernel's, which is `int $0x80`.
  long make_foreign_call() const;
  long result() const { return context_.machine.gregs[REG_RAX]; }
  void set_result(long result) { context_.machine.gregs[REG_RAX] = result; }
  // Goes back to the `syscall` instruction that has just been passed.
  void repeat_call(long number);
  uintptr_t instruction_pointer() const { return context_.machine.gregs[REG_RIP]; }
  uintptr_t stack_pointer() const { return context_.machine.gregs[REG_RSP]; }
  void set_stack_pointer(uintptr_t address) {
    context_.machine.gregs[REG_RSP] = static_cast<greg_t>(address);
  }

  struct Handler {
    uintptr_t function;
    uintptr_t restorer;
    uintptr_t stack_top;    // 0 to stay on the present stack
    uintptr_t stack_limit;  // the frame must not go below this
    uint64_t saved_mask;
    stack_t saved_stack;
  };

  // Write and read the kernel's signal frame. False if the program's stack cannot be used.
  bool push_handler(const Handler& handler, const siginfo_t& info);
  bool pop_handler(uint64_t& mask, stack_t& stack);

 private:
  // glibc's ucontext_t, cut to what the kernel has.
  struct KernelContext {
    unsigned long flags;
    void* link;
    stack_t stack;
    mcontext_t machine;
    uint64_t mask;
  };

  struct SignalFrame {
    uintptr_t return_address;
    KernelContext context;
    siginfo_t info;
  };

  void learn_format() const;
  bool has_usual_format() const;
  void reset_vector_state();
  bool has_key_rights() const;
  void set_key_rights(uint32_t rights);

  static constexpr size_t kVectorCapacity = 12 << 10;  // AMX takes 11 KiB

  KernelContext context_;
  siginfo_t cause_;
  size_t vector_bytes_;
  uint32_t default_key_rights_;
  alignas(64) char vector_state_[kVectorCapacity];
};

}  // namespace coshim
