// Calls, returns and exceptions.
#include <dlfcn.h>

#include "shim/analysis/search/explorer.h"
#include "shim/code/landing_pads.h"

namespace coshim::analysis {
namespace {

constexpr size_t kDeepestCalls = 32;

std::optional<uintptr_t> landing_pad(Image& image, uintptr_t return_address) {
  const code::Module* module = image.module_at(return_address - 1);
  const auto function = module != nullptr ? module->function_at(return_address - 1) : std::nullopt;
  std::optional<uintptr_t> found;
  if (!function) return found;
  code::for_each_landing_pad(*function, [&](Span calls, uintptr_t pad) {
    if (calls.contains(return_address - 1)) found = pad;
  });
  return found;
}

uintptr_t saved_register(size_t depth, size_t number) {
  return kSavedRegisters + 8 * (depth * kCalleeSaved.size() + number);
}

// Another library's function only shares its name with one of libc's, unless it is a replacement malloc.
bool is_allocator(std::string_view name) {
  return name == "malloc" || name == "calloc" || name == "free" || name.starts_with("_Zn") ||
         name.starts_with("_Zd");
}

}  // namespace

bool Explorer::call(const Operation& operation) {
  // The outcomes of one call stay apart until the program has had its chance to test them.
  if (state_.forks != 0) {
    schedule(state_.pc, false);
    return false;
  }
  if (state_.calls.size() == kDeepestCalls) {
    world_.report.refuse_code(state_.pc, "calls itself, or nests calls too deeply");
    return false;
  }
  const Value targets = machine_.target_of(operation);
  for (size_t i = 0; i < kCalleeSaved.size() && (i != 0 || landing_pad(world_.image, operation.next)); ++i) {
    const Value& value = state_.registers[kCalleeSaved[i]];
    const uintptr_t slot = saved_register(state_.calls.size(), i);
    state_.put({{slot, slot + 8},
                Cell::kValue,
                value.width < 4
                    ? unset_register(kCalleeSaved[i])
                    : state_.facts.view(value, value.width == 8 ? Sign::kSigned : Sign::kUnsigned)});
  }
  state_.calls.push_back({operation.next, stack_pointer_of(state_)});
  machine_.push(operation.next);
  return transfer(targets, true);
}

bool Explorer::transfer(const Value& targets, bool is_call) {
  constexpr Wide kMostTargets = 256;
  if (world_.path_ends) return false;
  if (targets.is_constant()) return enter(static_cast<uintptr_t>(targets.constant), is_call);
  const State before = state_;
  for (const Interval& part : before.facts.possible(targets)) {
    if ((part.hi - part.lo) / part.stride >= kMostTargets) {
      world_.report.refuse_code(before.pc, "calls or jumps through a pointer that cannot be traced");
      break;
    }
    for (Wide target = part.lo; target <= part.hi; target += part.stride) {
      state_ = before;
      world_.path_ends = false;
      if (enter(static_cast<uintptr_t>(target), is_call)) go_on_later();
    }
  }
  return false;
}

const Explorer::Callee& Explorer::callee_at(uintptr_t address) {
  const auto [entry, is_new] = callees_.try_emplace(address);
  Callee& callee = entry->second;
  if (!is_new) return callee;
  Image& image = world_.image;
  if (region_around(kException).contains(address)) {
    callee.name = "_ZNKSt9exception4whatEv";  // A handler has no reason to call the destructors.
  } else if (address >= kMadeUp) {
    callee.name = memory_.import_name(address);
    callee.code = reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, callee.name));
    // A program that takes a function's address may export its own stub under that name.
    if (image.module_at(callee.code) == image.module_at(world_.site.return_address) &&
        image.imports(callee.code, callee.name))
      callee.code = reinterpret_cast<uintptr_t>(dlsym(RTLD_NEXT, callee.name));
    dlerror();
  } else {
    callee.code = address;
    callee.name = image.imported_name(address, state_.pc);
    if (Dl_info info{}; callee.name == nullptr && dladdr(reinterpret_cast<void*>(address), &info) != 0 &&
                        info.dli_saddr == reinterpret_cast<void*>(address))
      callee.name = info.dli_sname;
  }
  if (callee.name != nullptr &&
      (callee.code == 0 || image.is_system_code(callee.code) || is_allocator(callee.name)))
    callee.model = find_model(callee.name);
  if (image.is_libc(callee.code)) callee.code = 0;
  return callee;
}

bool Explorer::enter(uintptr_t target, bool is_call) {
  if (target == 0) return false;  // A crash, as natively.
  if (memory_.is_import(target) || region_around(kException).contains(target) ||
      world_.image.is_system_code(target)) {
    const Callee& callee = callee_at(target);
    if (callee.code == 0 || callee.model != nullptr) {
      call_library(callee);
      return false;
    }
    target = callee.code;
  }
  if (is_call) {
    state_.pc = target;
    return true;
  }
  program_.at(target).is_label = true;
  schedule(target, target <= state_.pc);
  return false;
}

void Explorer::call_library(const Callee& callee) {
  static constexpr Model kUnknown = {"", "", gives_anything};
  const char* name = callee.name != nullptr ? callee.name : "a function of libc";
  if (callee.model == nullptr)
    world_.report.refuse("the loop calls %.120s, which is not known to be harmless", name);
  work_ += 8;
  Sequel sequel = library_.call(name, callee.model != nullptr ? *callee.model : kUnknown);
  world_.path_ends = false;
  if (sequel.accepts) return come_back_to_accept();
  if (sequel.throws) unwind();
  for (State& state : sequel.returns) {
    state_ = std::move(state);
    state_.forks += sequel.returns.size() > 1;
    world_.path_ends = false;
    if (leave_function()) go_on_later();
  }
}

// Sets state_.pc to the return address, or returns false if the path ends there.
bool Explorer::leave_function() {
  const Value address = memory_.use(machine_.pop());
  if (!address.is_constant())
    world_.report.refuse_code(state_.pc, "returns from a frame that a write may have overrun");
  if (!address.is_constant() || address.is(0)) return false;
  state_.pc = static_cast<uintptr_t>(address.constant);
  if (state_.calls.empty() && world_.image.is_libc(state_.pc)) {
    library_.leave_loop(memory_.use(state_.registers[kResult]));
    world_.findings.exits = true;
    return false;
  }
  if (!state_.calls.empty()) state_.calls.pop_back();
  state_.forget({saved_register(state_.calls.size(), 0), saved_register(kDeepestCalls, 0)});
  memory_.discard_stack_below(stack_pointer_of(state_));
  return true;
}

// Goes on at the nearest landing pad, which may catch the exception or pass it on. Without one, the
// program ends as natively.
void Explorer::unwind() {
  uintptr_t outermost = stack_pointer_of(state_);
  while (!state_.calls.empty()) {
    const Call call = state_.calls.back();
    state_.calls.pop_back();
    outermost = call.stack_pointer;
    const auto pad = landing_pad(world_.image, call.return_address);
    if (!pad) continue;
    machine_.set_result(kException);
    state_.registers[kHandlerSelector] = state_.facts.anything();
    for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
      const Cell* cell = state_.cell_at(saved_register(state_.calls.size(), i));
      state_.registers[kCalleeSaved[i]] = cell != nullptr ? cell->value : unset_register(kCalleeSaved[i]);
    }
    state_.registers[kStackPointer] = call.stack_pointer;
    state_.forget({saved_register(state_.calls.size(), 0), saved_register(kDeepestCalls, 0)});
    memory_.discard_stack_below(call.stack_pointer);
    return schedule(*pad, *pad <= call.return_address);
  }
  if (world_.outermost_catcher > std::max(outermost, world_.site.stack_pointer))
    world_.report.refuse("an exception may leave the loop for a function that called it");
}

}  // namespace coshim::analysis
