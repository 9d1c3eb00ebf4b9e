#include "shim/x86_64/analysis/explorer.h"

#include <dlfcn.h>

#include <utility>

#include "shim/x86_64/analysis/conditions.h"
#include "shim/x86_64/analysis/error_numbers.h"

namespace coshim::analysis {
namespace {

constexpr uint64_t kMostWork = 1'000'000;
// After an obstacle, all that remains is to see whether the connection is handed on.
constexpr uint64_t kWorkAfterObstacle = 40'000;
constexpr size_t kMostVariants = 8;
constexpr size_t kMostAlternatives = 3;
constexpr int kVisitsBeforeWidening = 2;
constexpr int kVisitsWithLikelyBounds = 8;
constexpr uint32_t kDeepestCalls = 64;

bool only_copies(const Operation& operation) {
  constexpr std::array kCopies = {ZYDIS_MNEMONIC_MOV, ZYDIS_MNEMONIC_MOVSXD, ZYDIS_MNEMONIC_CDQE,
                                  ZYDIS_MNEMONIC_PUSH, ZYDIS_MNEMONIC_POP};
  return std::ranges::count(kCopies, operation.mnemonic) != 0;
}

}  // namespace

void Explorer::explore_function(uintptr_t entry, Phase phase, const Value& argument) {
  constexpr uintptr_t kBelowTheLoop = 1 << 20;
  state_ = {};
  state_.phase = phase;
  state_.registers[kRsp] = Value::of((world_.site.stack_pointer & -16) - kBelowTheLoop);
  state_.registers[kRdi] = argument;
  state_.registers[kRsi] = state_.registers[kRdx] = Value::opaque();
  machine_.push(Value::number(0), Cell::kReturnAddress);
  if (enter(entry, true)) alternatives_.push_back(state_);
  run();
}

void Explorer::explore_loop() {
  const AcceptSite& site = world_.site;
  state_ = {};
  state_.pc = site.return_address;
  state_.old_errors = kErrno | kHostErrno | kUnpromptedErrno;
  state_.registers[kRsp] = Value::pointer(site.stack_pointer);
  const std::array bits = {site.rbx, site.rbp, site.r12, site.r13, site.r14, site.r15};
  for (size_t i = 0; i < bits.size(); ++i) {
    const Register number = kCalleeSaved[i];
    state_.registers[number] =
        memory_.with_origin(memory_.inherited_value(bits[i], 8), kRegisterFile + 8 * number);
  }
  at_first_accept_ = state_;
  learn_peer_size();
  arrive_from_accept(join(Value::pointer(kOwnDescriptor), Value::number(-1)).with(Value::kFailsBelowZero));
  work_at_obstacle_ = world_.work;
  follow_first_steps();
  run();
  library_.check_logs();
}

bool Explorer::is_over_budget() {
  Report& report = world_.report;
  if (!report.has_obstacle() || mode_ == Mode::kBestEffort) work_at_obstacle_ = world_.work;
  if (world_.work > kMostWork || Arena::current().is_half_full() || Universe::current().overflowed()) {
    report.object("the loop is too large to analyse");
  } else if (world_.work - work_at_obstacle_ < kWorkAfterObstacle && !world_.findings.hands_on) {
    return false;
  }
  is_complete_ = false;
  return true;
}

void Explorer::run() {
  while ((!alternatives_.empty() || !pending_.empty()) && !is_over_budget()) {
    if (!alternatives_.empty()) {
      state_ = std::move(alternatives_.back());
      alternatives_.pop_back();
    } else {
      Vector<Variant>& variants = points_[*pending_.begin()];
      const auto variant = std::ranges::find_if(variants, &Variant::is_pending);
      variant->is_pending = false;
      state_ = variant->state;
      if (std::ranges::none_of(variants, &Variant::is_pending)) pending_.erase(pending_.begin());
    }
    follow();
  }
  alternatives_.clear();
  pending_.clear();
  points_.clear();
}

void Explorer::follow() {
  world_.path_ends = false;
  do {
    ++world_.work;
    if (++world_.report.verdict.steps % 16 == 0 && is_over_budget()) return;
  } while (step(program_.at(state_.pc)) && !world_.path_ends);
}

void Explorer::schedule(uintptr_t pc) {
  if (world_.path_ends) return;
  if (state_.stack_pointer() == 0) return world_.report.object_to_code(state_.pc, "loses track of the stack");
  const uintptr_t from = std::exchange(state_.pc, pc);
  program_.at(pc).is_label = true;
  const uint32_t node = state_.node;
  partings_.pass();
  world_.work += 4 + state_.cells.size() / 8;
  const Point point = {-static_cast<int32_t>(frames_[state_.frame].depth), pc, state_.frame,
                       state_.stack_pointer(), state_.phase};
  Vector<Variant>& variants = points_[point];
  auto variant = std::ranges::find_if(variants, [&](const Variant& v) {
    return v.state.buffers_begun == state_.buffers_begun &&
           (!world_.splits_on_errno || v.state.old_errors == state_.old_errors);
  });
  if (variant == variants.end() && variants.size() < kMostVariants) {
    variants.push_back({state_});
    pending_.insert(point);
  } else {
    if (variant == variants.end()) --variant;
    const bool goes_back = pc <= from;
    if (variant->visits > kVisitsWithLikelyBounds) state_.likely_bound.reset();
    if (variant->state.absorb(state_, goes_back && variant->visits >= kVisitsBeforeWidening)) {
      variant->visits += goes_back;
      variant->is_pending = true;
      pending_.insert(point);
    }
  }
  state_.pc = from;
  state_.node = node;
}

// Returns whether the path goes on at state_.pc.
bool Explorer::step(const Operation& operation) {
  switch (operation.flow) {
    case Operation::kNext:
      world_.sees_unprompted_error = false;
      machine_.execute(operation);
      if (world_.sees_unprompted_error && !only_copies(operation)) object_to_old_error(world_);
      break;
    case Operation::kSelects:
      select(operation);
      break;
    case Operation::kBranch:
      if (!branch(operation)) return false;
      break;
    case Operation::kJump:
      partings_.pass(is_tail_call(operation));
      if (operation.operands[0].kind != Operand::kImmediate)
        return transfer(machine_.read(operation.operands[0], 8), false);
      schedule(operation.operands[0].constant);
      return false;
    case Operation::kCall:
      partings_.pass(true);
      return call(operation);
    case Operation::kReturn:
      if (!leave_function()) return false;
      // The caller is about to test a truth value, and must not lose what led to it.
      if (const Value& result = state_.registers[kRax];
          result.width <= 4 && (result.is_zero() || result.exact() == 1))
        return true;
      schedule(std::exchange(state_.pc, 0));
      return false;
    case Operation::kUnsupported:
      world_.report.object_to_code(state_.pc, "makes a system call of its own, or cannot be followed");
      is_complete_ = false;
      [[fallthrough]];
    case Operation::kStop:
      return false;
  }
  if (program_.at(operation.next).is_label) {
    schedule(operation.next);
    return false;
  }
  state_.pc = operation.next;
  return true;
}

bool Explorer::branch(const Operation& operation) {
  const bool may_fall_through = can_hold(state_.flags, operation.condition ^ 1);
  if (can_hold(state_.flags, operation.condition)) {
    State untaken = may_fall_through ? state_ : State{};
    assume(state_, operation.condition);
    schedule(operation.operands[0].constant);
    if (may_fall_through) state_ = std::move(untaken);
  }
  if (may_fall_through) assume(state_, operation.condition ^ 1);
  return may_fall_through;
}

void Explorer::select(const Operation& operation) {
  const bool may_hold = can_hold(state_.flags, operation.condition);
  if (!may_hold || !can_hold(state_.flags, operation.condition ^ 1))
    return machine_.select(operation, may_hold);
  world_.work += 4 + state_.cells.size() / 8;
  State other = state_;
  for (const bool holds : {true, false}) {
    assume(state_, operation.condition ^ !holds);
    machine_.select(operation, holds);
    std::swap(state_, other);
  }
  if (alternatives_.size() < kMostAlternatives) {
    other.pc = operation.next;
    alternatives_.push_back(std::move(other));
  } else {
    state_.absorb(other, false);
  }
}

// A function that calls itself is followed with ever vaguer arguments, until a further level could only
// repeat the last one. Returns false then.
bool Explorer::bound_recursion(uintptr_t entry) {
  constexpr int kDeepestRecursion = 4;
  const Frame* previous = nullptr;
  int levels = 0;
  for (uint32_t frame = state_.frame; frame != 0; frame = frames_[frame].parent) {
    if (frames_[frame].entry == entry && levels++ == 0) previous = &frames_[frame];
  }
  if (previous == nullptr) return true;
  bool is_repeat = levels > 1;
  for (size_t i = 0; i < kArguments.size(); ++i) {
    Value& value = state_.registers[kArguments[i]];
    const Value& before = previous->arguments[i];
    const Value pointer = memory_.use(value).pointer_part();
    value =
        join(Value::data(),
             value.targets == before.targets && value.first != before.first ? pointer.onwards() : pointer);
    is_repeat &= std::ranges::all_of(value.bases(), [&](uintptr_t base) {
      return Universe::current().is_new_stack(base) || std::ranges::binary_search(before.bases(), base);
    });
  }
  for (Cell& cell : state_.cells) {
    if (cell.value.targets == 0 && !cell.is(Cell::kBlob)) cell.value.traits |= Value::kUnsure;
  }
  if (!is_repeat && levels >= kDeepestRecursion)
    world_.report.object_to_code(entry, "is a recursion that cannot be followed");
  return !is_repeat && levels < kDeepestRecursion;
}

bool Explorer::call(const Operation& operation) {
  const Value targets = machine_.read(operation.operands[0], 8);
  const uintptr_t entry = targets.exact().value_or(state_.pc);
  const uint32_t depth = frames_[state_.frame].depth + 1;
  if (depth > kDeepestCalls) world_.report.object_to_code(state_.pc, "nests calls too deeply");
  if (depth > kDeepestCalls || !bound_recursion(entry)) {
    Value result = Value::opaque();
    for (const Register number : kArguments) result = join(result, state_.registers[number].onwards());
    machine_.clobber_for_call();
    state_.registers[kRax] = result;
    state_.pc = operation.next;
    return true;
  }
  const uintptr_t stack_pointer = state_.stack_pointer();
  const auto [number, is_new] =
      frame_numbers_.try_emplace({state_.frame, operation.next, stack_pointer, entry}, frames_.size());
  if (is_new) frames_.push_back({state_.frame, depth, entry, operation.next, stack_pointer, {}, {}});
  Frame& frame = frames_[state_.frame = number->second];
  for (size_t i = 0; i < kCalleeSaved.size(); ++i)
    frame.saved[i] = join(frame.saved[i], state_.registers[kCalleeSaved[i]]);
  for (size_t i = 0; i < kArguments.size(); ++i) frame.arguments[i] = state_.registers[kArguments[i]];
  machine_.push(Value::pointer(operation.next), Cell::kReturnAddress);
  if (operation.operands[0].kind != Operand::kImmediate) return transfer(targets, true);
  state_.pc = entry;
  return true;
}

bool Explorer::transfer(const Value& targets, bool is_call) {
  if (world_.path_ends || targets.is_zero()) return false;
  const bool is_doubtful = targets.has(Value::kUnsure) && state_.phase != Phase::kSignalHandler;
  if (targets.targets == 0 || is_doubtful ||
      (targets.first != targets.last && !targets.may_point_to(kOpaque))) {
    world_.report.object_to_code(state_.pc, "calls or jumps through a pointer that cannot be traced");
    is_complete_ = false;
    return return_with(Value::opaque());
  }
  if (targets.bases().size() == 1) return enter(targets.bases()[0] + targets.first, is_call);
  const State before = state_;
  for (const uintptr_t base : Vector<uintptr_t>(targets.bases().begin(), targets.bases().end())) {
    state_ = before;
    world_.path_ends = false;
    if (enter(base + targets.first, is_call) && !world_.path_ends) alternatives_.push_back(state_);
  }
  return false;
}

const Explorer::Callee& Explorer::callee_at(uintptr_t address) {
  const auto [entry, is_new] = callees_.try_emplace(address);
  Callee& callee = entry->second;
  if (!is_new) return callee;
  Image& image = world_.image;
  callee.code = address;
  if (region_of(address) == kImports) {
    callee.name = memory_.import_name(address);
    callee.code = reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, callee.name));
    // A program that takes a function's address may export its own stub under that name.
    const Operation* stub = &program_.at(callee.code);
    if (stub->mnemonic == ZYDIS_MNEMONIC_ENDBR64) stub = &program_.at(stub->next);
    if (stub->flow == Operation::kJump && image.import_at(stub->operands[0].constant) == callee.name) {
      callee.code = reinterpret_cast<uintptr_t>(dlsym(RTLD_NEXT, callee.name));
    }
    dlerror();
  } else if (const char* name = image.imported_name(address, state_.pc)) {
    callee.name = name;
  } else if (Dl_info info{}; dladdr(reinterpret_cast<void*>(address), &info) != 0 &&
                             info.dli_saddr == reinterpret_cast<void*>(address)) {
    callee.name = info.dli_sname;
  }
  if (callee.name != nullptr) callee.effect = find_effect(callee.name);
  // Another library's function only shares its name with one of libc's, unless it is a replacement malloc.
  const auto is_allocator = [](const Step& s) {
    return s.verb == verb("heap") || s.verb == verb("free") || s.verb == verb("realloc");
  };
  if (callee.effect && callee.code != 0 && !image.is_system_code(callee.code) && callee.name[0] != '_' &&
      std::ranges::none_of(*callee.effect, is_allocator)) {
    callee.effect.reset();
  }
  if (image.is_libc(callee.code)) callee.code = 0;
  return callee;
}

bool Explorer::enter(uintptr_t target, bool is_call) {
  // A virtual function of an object that a library made, such as what().
  if (region_of(target) == kOpaque) return return_with(Value::opaque());
  if (region_of(target) == kImports || (target < kMadeUp && world_.image.is_system_code(target))) {
    const Callee& callee = callee_at(target);
    if (callee.effect) return call_library(callee);
    if (callee.code == 0) {
      if (callee.name != nullptr)
        world_.report.object("the loop calls %.120s, whose effects are not known", callee.name);
      world_.report.object_to_code(target, "has effects that are not known");
      return return_with(Value::opaque());
    }
    target = callee.code;
  }
  const Mapping* mapping = world_.image.mapping_at(target);
  if (mapping == nullptr || !mapping->executable) return false;  // What lay next to a table.
  if (!is_call) {
    schedule(target);
    return false;
  }
  state_.pc = target;
  return true;
}

bool Explorer::call_library(const Callee& callee) {
  world_.work += 8;
  const Sequel sequel = library_.call(callee.name, *callee.effect, state_.frame);
  if (sequel.accepts) {
    partings_.note_service();
    come_back_to_accept();
    return false;
  }
  if (world_.path_ends) return false;
  if (sequel.sets_jump) set_jump(library_.argument(0));
  if (sequel.jumps) return long_jump(library_.argument(0), sequel.result);
  if (sequel.throws) unwind();
  if (sequel.forks || sequel.callback.targets != 0) {
    const State before = state_;
    if (sequel.forks) {
      if (state_.phase == Phase::kServing) state_.phase = Phase::kForkedChild;
      if (return_with(Value::number(0))) alternatives_.push_back(state_);
    } else {
      state_.registers[kRdi] = state_.registers[kRsi] = sequel.callback_argument;
      if (transfer(sequel.callback, true)) alternatives_.push_back(state_);
    }
    state_ = before;
    world_.path_ends = false;
  }
  return sequel.returns && return_with(sequel.result);
}

bool Explorer::return_with(const Value& result) {
  machine_.clobber_for_call();
  state_.registers[kRax] = result;
  return leave_function();
}

void Explorer::discard_stack_below(uintptr_t stack_pointer) {
  const auto lowest = state_.cell_from(stack_pointer - (8 << 20));
  const auto first =
      std::find_if(lowest, state_.cells.end(), [](const Cell& cell) { return !is_inherited(cell.begin); });
  const uintptr_t inherited = world_.site.stack_pointer;
  if (first != state_.cells.end() && first->begin < stack_pointer)
    state_.erase({first->begin, stack_pointer});
  // The frames of accept's wrappers are dead too, and no longer hold anything inherited.
  if (stack_pointer > inherited) state_.put(Cell::blob({inherited, stack_pointer}, {}));
  state_.registers[kRsp] = Value::pointer(stack_pointer);
}

// Sets state_.pc to the return address, or returns false if the program ends there.
bool Explorer::leave_function() {
  if (state_.frame != 0) {
    const Frame& frame = frames_[state_.frame];
    state_.pc = frame.return_address;
    state_.frame = frame.parent;
    discard_stack_below(frame.stack_pointer);
    return true;
  }
  const uintptr_t top = state_.stack_pointer();
  const auto address = memory_.load(Value::of(top), 8).exact();
  if (!address) world_.report.object_to_code(state_.pc, "loses track of the stack");
  if (address.value_or(0) == 0) return false;
  if (world_.image.is_libc(*address)) {
    world_.findings.exits = true;
    return false;
  }
  state_.pc = *address;
  discard_stack_below(top + 8);
  return true;
}

}  // namespace coshim::analysis
