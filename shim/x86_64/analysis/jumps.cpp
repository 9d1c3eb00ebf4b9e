// Tail calls, exceptions, setjmp and longjmp. A jump buffer holds the number of setjmp's frame, and then
// the callee-saved registers.
#include <utility>

#include "shim/x86_64/analysis/explorer.h"
#include "shim/x86_64/code/landing_pads.h"

namespace coshim::analysis {
namespace {

constexpr int64_t kFirstFrame = int64_t{0x6a6d70} << 36;  // Neither an address nor a likely number.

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

}  // namespace

// Any other jump leaves a function's registers, flags and red zone in use.
bool Explorer::is_tail_call(const Operation& jump) {
  const uintptr_t after_return = state_.stack_pointer() + 8;
  const bool has_no_frame = state_.frame != 0 ? frames_[state_.frame].stack_pointer == after_return
                                              : std::ranges::count(world_.frames, after_return,
                                                                   &InheritedFrame::stack_pointer) != 0;
  const code::Module* module = has_no_frame ? world_.image.module_at(state_.pc) : nullptr;
  const auto function = module != nullptr ? module->function_at(state_.pc) : std::nullopt;
  return function && !function->contains(jump.operands[0].constant);
}

void Explorer::set_jump(const Value& buffer) {
  memory_.store(buffer, Value::number(kFirstFrame + state_.frame));
  for (int64_t offset = 0; const Register number : kCalleeSaved) {
    const Value& value = state_.registers[number];
    memory_.store(buffer + (offset += 8), value.is_nothing() ? Value::data() : value.resized(8));
  }
}

bool Explorer::long_jump(const Value& buffer, const Value& result) {
  const int64_t frame = memory_.load(buffer, 8).exact().value_or(0) - kFirstFrame;
  if (frame <= 0 || frame >= std::ssize(frames_)) {
    world_.report.object_to_code(state_.pc, "jumps to a setjmp that cannot be traced");
    is_complete_ = false;
    return false;
  }
  for (int64_t offset = 0; const Register number : kCalleeSaved)
    state_.registers[number] = unnamed(memory_.load(buffer + (offset += 8), 8));
  state_.frame = frame;
  if (return_with(result))
    schedule(std::exchange(state_.pc, UINTPTR_MAX));  // As a jump back, so that loops settle.
  return false;
}

// Goes on at the nearest landing pad, which may catch the exception or pass it on. Leaves state_ as it was.
void Explorer::unwind() {
  const auto land = [&](uintptr_t return_address, uintptr_t stack_pointer, uint32_t frame, auto restore) {
    const auto pad = landing_pad(world_.image, return_address);
    if (!pad) return false;
    State thrower = state_;
    machine_.clobber_for_call();
    for (size_t i = 0; i < kCalleeSaved.size(); ++i) {
      state_.registers[kCalleeSaved[i]] = restore(i);
      state_.registers[kCalleeSaved[i]].id = 0;
    }
    state_.registers[kRax] = Value::pointer(kOpaque);
    state_.frame = frame;
    state_.is_unwinding = true;
    discard_stack_below(stack_pointer);
    schedule(*pad);
    state_ = std::move(thrower);
    return true;
  };
  uintptr_t outermost = state_.stack_pointer();
  for (uint32_t number = state_.frame; number != 0; number = frames_[number].parent) {
    const Frame& frame = frames_[number];
    if (land(frame.return_address, frame.stack_pointer, frame.parent,
             [&](size_t i) { return frame.saved[i]; }))
      return;
    outermost = frame.stack_pointer;
  }
  if (state_.phase == Phase::kSignalHandler) return;
  if (world_.frames.empty()) world_.report.object("an exception may leave frames that cannot be unwound");
  for (const InheritedFrame& frame : world_.frames) {
    if (frame.stack_pointer <= std::max(outermost, world_.site.stack_pointer)) continue;
    // Where each register was saved is not known, so any place that holds its value may have been read.
    const auto restore = [&](size_t i) {
      world_.findings.restored_by_unwinding.insert(frame.saved[i]);
      return memory_.inherited_value(frame.saved[i], 8);
    };
    if (land(frame.return_address, frame.stack_pointer, 0, restore)) return;
  }
}

}  // namespace coshim::analysis
