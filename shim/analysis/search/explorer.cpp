#include "shim/analysis/search/explorer.h"

#include <functional>
#include <utility>

namespace coshim::analysis {
namespace {

constexpr uint64_t kMostWork = 400'000;
constexpr size_t kMostVariants = 12;
constexpr int kMostForks = 4;

// The caller is about to test a truth value or a status, and must not lose what led to it.
int result_class(const State& state) {
  const Value result = state.facts.simplified(state.registers[kResult])
                           .truncated(std::min<int>(state.registers[kResult].width, 4));
  return result.is(-1) || result.is(0) || result.is(1) ? static_cast<int>(result.constant) : 2;
}

// Whether one has a constant string where the other has a buffer. Their lengths could not be told apart.
bool differ_in_strings(Image& image, const State& a, State& b) {
  const auto differ = [&](const Value& x, const Value& y) {
    const Mapping* one = x.is_constant() ? image.mapping_at(static_cast<uintptr_t>(x.constant)) : nullptr;
    const Mapping* other =
        one != nullptr && y.is_constant() ? image.mapping_at(static_cast<uintptr_t>(y.constant)) : nullptr;
    return other != nullptr && one->is_writable != other->is_writable;
  };
  return !std::ranges::equal(a.registers, b.registers, std::not_fn(differ)) ||
         std::ranges::any_of(a.cells, [&](const Cell& cell) {
           const Cell* other = cell.size() == sizeof(char*) ? b.cell_at(cell.begin) : nullptr;
           return other != nullptr && differ(cell.value, other->value);
         });
}

}  // namespace

void Explorer::explore_signal_handler(uintptr_t entry, int number) {
  constexpr uintptr_t kBelowTheLoop = 1 << 20;
  machine_.start_at(entry, (world_.site.stack_pointer & -16) - kBelowTheLoop);
  state_.phase = Phase::kSignalHandler;
  state_.stale = world_.findings.written;
  state_.registers[kArguments[0]] = number;
  memory_.store(kErrno, state_.facts.between(0, kLastErrno).truncated(4));
  machine_.push(0);
  world_.path_ends = false;
  if (enter(entry, true)) go_on_later();
  run();
}

bool Explorer::must_stop() {
  const bool is_exhausted = work_ + Facts::effort / 8 > kMostWork || Arena::current().is_half_full();
  if (is_exhausted) world_.report.refuse("the loop is too large to analyse");
  return is_exhausted || (mode_ == Mode::kProve ? world_.report.has_obstacle() : world_.findings.hands_on);
}

void Explorer::run() {
  while ((!alternatives_.empty() || !pending_.empty()) && !must_stop()) {
    if (!alternatives_.empty()) {
      state_ = std::move(alternatives_.back());
      alternatives_.pop_back();
    } else {
      auto& [variants, closes_loop] = points_[*pending_.begin()];
      const auto variant = std::ranges::find_if(variants, &Variant::is_pending);
      variant->is_pending = false;
      state_ = variant->state;
      if (!closes_loop) variants.erase(variant);
      if (std::ranges::none_of(variants, &Variant::is_pending)) pending_.erase(pending_.begin());
    }
    world_.path_ends = false;
    do {
      ++work_;
      ++world_.report.verdict.steps;
    } while (step(program_.at(state_.pc)) && !world_.path_ends && !must_stop());
  }
  alternatives_.clear();
  pending_.clear();
  points_.clear();
}

void Explorer::go_on_later() {
  if (!world_.path_ends) alternatives_.push_back(state_);
}

// Takes the state.
void Explorer::schedule(uintptr_t pc, bool closes_loop) {
  if (world_.path_ends) return;
  if (stack_pointer_of(state_) == 0)
    return world_.report.refuse_code(state_.pc, "moves the stack by an unknown amount");
  state_.pc = pc;
  state_.forks = 0;
  state_.facts.forget_conditions();
  work_ += 8 + state_.cells.size() / 4;

  Vector<uintptr_t> context = {stack_pointer_of(state_)};
  for (const Call& call : state_.calls) context.push_back(call.return_address);
  const Point point = {-static_cast<int>(state_.calls.size()), pc, std::move(context), state_.phase};
  Junction& junction = points_[point];
  Vector<Variant>& variants = junction.variants;
  junction.closes_loop |= closes_loop;
  const auto distance = [&](const Variant& variant) {
    return 2 * variant.state.distance_to(state_) + (result_class(variant.state) != result_class(state_) ||
                                                    differ_in_strings(world_.image, variant.state, state_));
  };
  const auto nearest = std::ranges::min_element(variants, {}, distance);
  if (nearest == variants.end() || (distance(*nearest) != 0 && variants.size() < kMostVariants)) {
    variants.push_back({std::move(state_)});
  } else if (nearest->state.absorb(std::move(state_), closes_loop)) {
    nearest->is_pending = true;
  } else {
    return;
  }
  pending_.insert(point);
}

// A conditional jump, move or set. Returns whether the path goes on at the next instruction.
bool Explorer::choose(const Operation& operation) {
  const auto target = static_cast<uintptr_t>(operation.operands[0].constant);
  State other = state_;
  const bool may_hold = machine_.assume(operation, true);
  if (may_hold && operation.flow == Operation::kBranch) {
    program_.at(target).is_label = true;
    schedule(target, target < operation.next);
  } else if (may_hold) {
    machine_.select(operation, true);
    state_.pc = operation.next;
    ++state_.forks > kMostForks || program_.at(operation.next).is_label ? schedule(operation.next, false)
                                                                        : go_on_later();
  }
  state_ = std::move(other);
  world_.path_ends = false;
  if (!machine_.assume(operation, false)) return false;
  if (operation.flow == Operation::kBranch) return true;
  machine_.select(operation, false);
  if (!may_hold || ++state_.forks <= kMostForks) return true;
  schedule(operation.next, false);
  return false;
}

// Returns whether the path goes on at state_.pc.
bool Explorer::step(const Operation& operation) {
  switch (operation.flow) {
    case Operation::kNext:
      machine_.execute(operation);
      break;
    case Operation::kSelects:
    case Operation::kBranch:
      if (!choose(operation)) return false;
      break;
    case Operation::kJump:
      return transfer(machine_.target_of(operation), false);
    case Operation::kCall:
      return call(operation);
    case Operation::kReturn:
      return leave_function();
    case Operation::kUnsupported:
      world_.report.refuse_code(state_.pc, "is an instruction that cannot be followed");
      [[fallthrough]];
    case Operation::kStop:
      return false;
  }
  state_.pc = operation.next;
  if (!program_.at(operation.next).is_label) return true;
  schedule(operation.next, false);
  return false;
}

}  // namespace coshim::analysis
