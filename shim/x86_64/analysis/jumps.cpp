// setjmp and longjmp. A jump buffer holds the number of setjmp's frame, and then the callee-saved registers.
#include <utility>

#include "shim/x86_64/analysis/explorer.h"

namespace coshim::analysis {
namespace {

constexpr int64_t kFirstFrame = int64_t{0x6a6d70} << 36;  // Neither an address nor a likely number.

}  // namespace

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

}  // namespace coshim::analysis
