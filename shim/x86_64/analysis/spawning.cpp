#include "shim/x86_64/analysis/spawning.h"

#include "shim/x86_64/analysis/effects.h"

namespace coshim::analysis {
namespace {

bool spawns(const char* function) {
  const auto starts = [](const Step& step) {
    return step.verb == verb("fork") || step.verb == verb("hands_on");
  };
  return std::ranges::any_of(find_effect(function).value_or(Effect{}), starts);
}

}  // namespace

bool spawns_near_accept(World& world, Program& program) {
  constexpr size_t kCallers = 2;
  constexpr int kCallDepth = 3;  // The last is the stub that leads into libc.
  constexpr size_t kMostInstructions = 10'000;
  Vector<uintptr_t> level = {world.site.return_address};
  for (const InheritedFrame& frame : world.frames.first(std::min(world.frames.size(), kCallers)))
    level.push_back(frame.return_address);
  Set<uintptr_t> seen;
  for (int depth = 0; depth <= kCallDepth; ++depth) {
    Vector<uintptr_t> callees;
    while (!level.empty() && seen.size() < kMostInstructions) {
      const uintptr_t pc = level.back();
      level.pop_back();
      if (world.image.is_libc(pc) || !seen.insert(pc).second) continue;
      const Operation& operation = program.at(pc);
      const Operand& target = operation.operands[0];
      const bool is_call = operation.flow == Operation::kCall;
      if (is_call || operation.flow == Operation::kJump || operation.flow == Operation::kBranch) {
        const char* name = target.kind == Operand::kMemory ? world.image.import_at(target.constant) : nullptr;
        if (name != nullptr && spawns(name)) return true;
        if (target.kind == Operand::kImmediate) (is_call ? callees : level).push_back(target.constant);
      }
      if (is_call || operation.flow <= Operation::kBranch) level.push_back(operation.next);
    }
    level = std::move(callees);
  }
  return false;
}

}  // namespace coshim::analysis
