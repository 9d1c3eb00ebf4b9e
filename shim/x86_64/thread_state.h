// Everything that the processor keeps for a thread across a call, and what switches it.
//
//   general and vector registers     the context switch and the gate, or a trap's Registers
//   MXCSR, x87 mode and flags        the context switch
//   FS base                          Worker::run, as the thread pointer
//   GS base, protection keys, AC     ThreadState
//   AMX tiles                        nothing: once they are permitted, every thread has a kernel thread
//   CPUID faults, shadow stack       nothing: the thread that changes them gets a kernel thread
#pragma once

#include <cstdint>

#include "asm/x86_64/instructions.h"

namespace coshim::arch {

inline constexpr uint32_t kAlignmentCheck = 1 << 18;
inline constexpr long kTileData = 18;  // its number among the parts of XSAVE
inline constinit bool has_protection_keys = false;

// Each register is slower to write than to read, and few threads use them. Between turns, a worker has a GS
// base of 0 and does not check alignment.
class ThreadState {
 public:
  void save() {
    gs_base_ = x86_64::gs_base();
    if (has_protection_keys) key_rights_ = x86_64::key_rights();
    alignment_check_ = x86_64::flags() & kAlignmentCheck;
  }

  // At the end of a turn.
  void unload() {
    save();
    if (is_unusual()) [[unlikely]]
      reset();
  }

  void load(void* thread_pointer) const {
    x86_64::set_thread_pointer(thread_pointer);
    load_key_rights();
    if (!is_unusual()) [[likely]]
      return;
    x86_64::set_gs_base(gs_base_);
    if (alignment_check_ != 0) x86_64::set_flags(x86_64::flags() | kAlignmentCheck);
  }

  void load_key_rights() const {
    if (has_protection_keys && x86_64::key_rights() != key_rights_) x86_64::set_key_rights(key_rights_);
  }

  // For a new worker, which has inherited the main thread's.
  static void reset() {
    x86_64::set_gs_base(0);
    stop_checking_alignment();
  }

  // The runtime is not written for it, and the kernel leaves it on in a signal handler.
  static void stop_checking_alignment() {
    if (const uint64_t flags = x86_64::flags(); flags & kAlignmentCheck)
      x86_64::set_flags(flags ^ kAlignmentCheck);
  }

 private:
  bool is_unusual() const { return (gs_base_ | alignment_check_) != 0; }

  uintptr_t gs_base_ = 0;
  uint32_t key_rights_ = 0;
  uint32_t alignment_check_ = 0;
};

}  // namespace coshim::arch
