// plan.h: decides how each `syscall` site is diverted. Reads code and changes none.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "shim/code/module.h"
#include "shim/x86_64/code/decoder.h"
#include "shim/x86_64/patch/patch.h"
#include "shim/x86_64/patch/scratch.h"
#include "shim/x86_64/patch/step.h"

namespace coshim::patch {

// A run of instructions, one of them the `syscall`, that a stub repeats. Only its first five bytes are
// overwritten, or its first two where there is an island.
struct Window {
  std::span<const Step> steps;
  uintptr_t island;  // Five bytes of padding for the long jump, within reach of a short one; or 0.

  uintptr_t begin() const { return steps.front().address; }
  uintptr_t end() const { return steps.back().end(); }
};

class Plan {
 public:
  static constexpr size_t kMaxWindows = 4096;
  static constexpr size_t kMaxStepsBefore = 8;

  // Modules must be added in address order. After a refusal the plan is of no use.
  std::optional<Refusal> add(const code::Decoder& decoder, const code::Module& module);

  std::span<const Window> windows() const { return windows_.items(); }  // In address order.
  size_t step_count() const { return steps_.size(); }

 private:
  class Planner;

  Scratch<Window> windows_{kMaxWindows};
  Scratch<Step> steps_{kMaxWindows * kMaxStepsBefore};
};

}  // namespace coshim::patch
