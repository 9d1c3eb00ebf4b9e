// A jump takes five bytes and `syscall` has two. In order of preference, the jump goes
//
//   1. over a long instruction directly before the site, usually `mov $nr, %eax`;
//   2. into nearby padding, with a short jump over the `syscall`;
//   3. over a long instruction further up the same straight line;
//   4. over several short instructions.
//
// The first three leave an instruction at every address that had one, so a branch that we failed to see
// could at worst reach the original `syscall`. Only the last relies on knowing every target, and it is
// not used in a function with an indirect jump.
#include "shim/x86_64/patch/plan.h"

#include <algorithm>

#include "shim/code/landing_pads.h"
#include "shim/x86_64/patch/survey.h"

namespace coshim::patch {
namespace {

using code::Range;

constexpr size_t kMaxStepsInFunction = size_t{1} << 16;

bool is_short_branch(uint8_t opcode) {
  return (opcode & 0xf0) == 0x70 || (opcode & 0xfc) == 0xe0 || opcode == 0xeb;
}

// The addresses that a short jump at `address` can reach.
Range short_reach(uintptr_t address) {
  return {address + kShortJumpSize + INT8_MIN, address + kShortJumpSize + INT8_MAX + 1};
}

// Without -z separate-code, a segment holds constants as well, before and after the functions.
Range text_of(const code::Module& module, const Elf64_Phdr& segment) {
  const Range whole = module.range_of(segment);
  const size_t first = module.functions_up_to(whole.begin - 1);
  const size_t end = module.functions_up_to(whole.end - 1);
  if (first == end || !whole.contains(reinterpret_cast<uintptr_t>(module.function(first).fde))) return whole;
  return {module.function(first).begin, module.function(end - 1).end};
}

}  // namespace

// Plans one segment, a region at a time. A region is a function and the gap up to the next one, which
// holds padding and the code that has no FDE, such as the `syscall` of clone.
class Plan::Planner {
 public:
  Planner(Plan& plan, const code::Decoder& decoder, const code::Module& module, Range text)
      : plan_(plan), reader_(decoder), module_(module), text_(text), survey_(module, text) {}

  std::optional<Refusal> run() {
    if (!survey_.ok() || !reader_.ok() || !steps_.ok() || !padding_.ok())
      return Refusal{kNoMemory, text_.begin};
    const std::span<const uintptr_t> suspects = survey_.suspects();
    for (auto next = suspects.begin(); next != suspects.end();) {
      region_ = region_at(*next);
      next = std::lower_bound(next + 1, suspects.end(), region_.end);
      if (auto refusal = plan_region(next[-1])) return refusal;
    }
    return std::nullopt;
  }

 private:
  struct Region : Range {
    code::Function function;
  };

  Region region_at(uintptr_t address) const {
    const size_t next = module_.functions_up_to(address);
    Region region{text_, {}};
    if (next < module_.function_count()) region.end = std::min(text_.end, module_.function(next).begin);
    if (next == 0) return region;
    const code::Function function = module_.function(next - 1);
    if (!text_.contains(function.begin)) return region;
    // The FDE of the sigreturn trampoline starts a byte early, in the middle of an instruction.
    region.begin = function.is_signal_frame ? function.end : function.begin;
    region.function = function;
    return region;
  }

  std::optional<Refusal> plan_region(uintptr_t last_suspect) {
    if (auto refusal = decode_region(last_suspect)) return refusal;
    if (uses_unsaved_registers_) return std::nullopt;
    first_free_ = 0;
    for (size_t site = 0; site < steps_.size(); ++site) {
      if (steps_[site].kind != Step::kSyscall || is_sigreturn(site)) continue;
      const bool placed = over_long_instruction(site, 1) || through_island(site) ||
                          over_long_instruction(site, kMaxStepsBefore) || over_short_instructions(site);
      if (!placed) return Refusal{"a system call leaves no safe room for a jump", steps_[site].address};
    }
    return std::nullopt;
  }

  std::optional<Refusal> decode_region(uintptr_t last_suspect) {
    steps_.clear();
    has_indirect_jump_ = uses_unsaved_registers_ = false;
    AddressSet& targets = survey_.targets();
    bool has_site = false;
    uintptr_t address = region_.begin;
    for (Step step{}; reader_.read(address, region_.end, step); address = step.end()) {
      if (address > last_suspect && !has_site)
        return std::nullopt;  // The bytes were only part of an operand.
      steps_.push(step);
      if (step.target != 0) targets.add(step.target);
      has_indirect_jump_ |= step.kind == Step::kIndirectJump;
      uses_unsaved_registers_ |= step.uses_unsaved_registers;
      has_site |= step.kind == Step::kSyscall;
    }
    const auto add_pad = [&](Range, uintptr_t pad) { targets.add(pad); };
    // The gap may end in something other than code.
    if (!steps_.ok() || address < region_.function.end ||
        (region_.contains(last_suspect) && address <= last_suspect) ||
        !code::for_each_landing_pad(region_.function, add_pad)) {
      return Refusal{"code around a system call cannot be decoded", address};
    }
    find_padding();
    return std::nullopt;
  }

  // Padding is nops that nothing runs into. What follows it must be reached in some other way.
  void find_padding() {
    padding_.clear();
    AddressSet& targets = survey_.targets();
    for (size_t i = 1; i < steps_.size(); ++i) {
      if (steps_[i - 1].falls_through()) continue;
      Range run{steps_[i].address, steps_[i].address};
      while (i < steps_.size() && steps_[i].kind == Step::kNop && !targets.contains(run.end)) {
        run.end = steps_[i++].end();
      }
      targets.add(run.end);
      if (run.size() >= kJumpSize) padding_.push(run);
    }
  }

  // Unwinders and debuggers know a signal frame by these very bytes: mov $15, %rax; syscall.
  bool is_sigreturn(size_t site) const {
    static constexpr uint8_t kLoadNumber[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00};
    if (site == 0) return false;
    const Step& before = steps_[site - 1];
    return std::ranges::equal(kLoadNumber,
                              std::span(reinterpret_cast<const uint8_t*>(before.address), before.length));
  }

  bool is_target(uintptr_t address) {
    return survey_.targets().contains(address) || neighbour_jumps_to(address);
  }

  // Short branches are too common as chance bytes for the survey, so suspects are decoded here.
  bool neighbour_jumps_to(uintptr_t address) {
    const auto any_in = [&](uintptr_t begin, uintptr_t end) {
      for (uintptr_t source = begin; source < end; ++source) {
        const auto* bytes = reinterpret_cast<const uint8_t*>(source);
        if (source + kShortJumpSize + static_cast<int8_t>(bytes[1]) == address && is_short_branch(bytes[0]) &&
            may_be_branch(source, address)) {
          return true;
        }
      }
      return false;
    };
    const uintptr_t level = address - kShortJumpSize;
    return any_in(std::max(text_.begin, level - INT8_MAX), region_.begin) ||
           any_in(region_.end, std::min(text_.end - 1, level - INT8_MIN + 1));
  }

  bool may_be_branch(uintptr_t source, uintptr_t target) {
    Step step{};
    for (uintptr_t address = region_at(source).begin; address <= source; address = step.end()) {
      if (!reader_.read(address, text_.end, step)) return true;
      if (step.target == target) return true;
    }
    return false;
  }

  // Whether a window that begins at step `first` may begin one step earlier.
  bool can_grow_back(size_t first) {
    return first > first_free_ && steps_[first - 1].is_movable() && !is_target(steps_[first].address);
  }

  bool over_long_instruction(size_t site, size_t max_steps) {
    for (size_t first = site; site - first < max_steps && can_grow_back(first);) {
      if (steps_[--first].length >= kJumpSize) return accept(first, site, 0);
    }
    return false;
  }

  bool through_island(size_t site) {
    for (Range& run : padding_.items()) {
      if (run.size() < kJumpSize || !short_reach(steps_[site].address).contains(run.begin)) continue;
      const uintptr_t island = run.begin;
      bool entered = false;
      for (size_t offset = 0; offset < kJumpSize; ++offset) entered = entered || is_target(island + offset);
      if (entered) continue;
      run.begin += kJumpSize;
      return accept(site, site, island);
    }
    return false;
  }

  bool over_short_instructions(size_t site) {
    if (has_indirect_jump_) return false;
    size_t first = site;
    size_t last = site;
    const auto is_short = [&](uintptr_t end) { return end - steps_[first].address < kJumpSize; };
    while (is_short(steps_[site].end()) && can_grow_back(first)) --first;
    while (is_short(steps_[last].end())) {
      if (!steps_[last].falls_through() || ++last == steps_.size()) return false;
      if (!steps_[last].is_movable() || is_target(steps_[last].address)) return false;
    }
    return accept(first, last, 0);
  }

  bool accept(size_t first, size_t last, uintptr_t island) {
    const size_t start = plan_.steps_.size();
    for (size_t i = first; i <= last; ++i) plan_.steps_.push(steps_[i]);
    plan_.windows_.push({plan_.steps_.items().subspan(start), island});
    first_free_ = last + 1;
    return true;
  }

  Plan& plan_;
  StepReader reader_;
  const code::Module& module_;
  const Range text_;
  Survey survey_;

  Region region_;
  Scratch<Step> steps_{kMaxStepsInFunction};
  Scratch<Range> padding_{kMaxStepsInFunction / 2};
  size_t first_free_ = 0;  // The first step after the last window.
  bool has_indirect_jump_ = false;
  bool uses_unsaved_registers_ = false;
};

std::optional<Refusal> Plan::add(const code::Decoder& decoder, const code::Module& module) {
  if (module.function_count() == 0) return Refusal{"libc or its loader has no unwind tables", module.base()};
  for (const Elf64_Phdr& segment : module.headers()) {
    if (!code::Module::is_code(segment)) continue;
    if (auto refusal = Planner(*this, decoder, module, text_of(module, segment)).run()) return refusal;
  }
  if (!windows_.ok() || !steps_.ok()) return Refusal{kNoMemory, module.base()};
  return std::nullopt;
}

}  // namespace coshim::patch
