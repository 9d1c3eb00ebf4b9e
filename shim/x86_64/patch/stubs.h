// stubs.h: carries out a plan. Each window becomes
//
//         <relocated instructions from before the syscall>
//         lea    -128(%rsp), %rsp        step over the red zone
//         lea    <just after the original syscall>(%rip), %r11
//         call   *entry(%rip)
//         lea    128(%rsp), %rsp
//         jrcxz  done
//         syscall                        with nothing of ours on the stack, as clone and vfork need
//   done: <relocated instructions from after the syscall>
//         jmp    back
//
// None of the added instructions changes the flags.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "shim/code/module.h"
#include "shim/x86_64/patch/patch.h"
#include "shim/x86_64/patch/plan.h"

namespace coshim::patch {

// One read-only mapping, never unmapped once in use: the entry's address, the islands, the points, then the
// code.
class Stubs {
 public:
  // `modules` are those of the plan, in address order. A refusal leaves everything as it was.
  std::optional<Refusal> install(const Plan& plan, std::span<const code::Module> modules, void (*entry)());

  bool installed() const { return code_.begin != 0; }
  bool contains(uintptr_t pc) const { return code_.contains(pc) || island_at(pc) != nullptr; }
  uintptr_t original_address(uintptr_t pc) const;
  uintptr_t resume_address(uintptr_t pc) const;

 private:
  // The same place in both copies of the code. The list is in order of either.
  struct Point {
    uintptr_t original;
    uintptr_t moved;
    uintptr_t resume;  // Before the call sequence for a `syscall`, otherwise the same as `moved`.
  };

  // The jump in an island counts as part of its stub, and stands for the `syscall`.
  const Point* island_at(uintptr_t pc) const;
  void write(const Plan& plan, uintptr_t memory, void (*entry)());
  void divert(const Plan& plan) const;

  code::Range code_;
  std::span<const Point> points_;
  std::span<const Point> islands_;
};

extern Stubs libc_stubs;

}  // namespace coshim::patch
