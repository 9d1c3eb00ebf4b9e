// The stack, and the System V calling convention.
#include "shim/analysis/x86_64/machine.h"

namespace coshim::analysis {
namespace {

// A va_list holds the offsets of the next integer and float among the saved registers, the address of
// the arguments on the stack, and that of the saved registers.
constexpr int kNextFloat = 4;
constexpr int kOnStack = 8;
constexpr int kSaved = 16;
constexpr int kFloatRegisters = 8;

}  // namespace

void Machine::start_at(uintptr_t pc, uintptr_t stack_pointer) {
  state_ = {};
  state_.pc = pc;
  for (size_t number = 0; number < state_.registers.size(); ++number)
    state_.registers[number] = unset_register(number);
  state_.registers[kRsp] = stack_pointer;
}

AcceptSite site_of(const AcceptCaller& caller) {
  return {caller.return_address, reinterpret_cast<uintptr_t>(&caller + 1), &caller};
}

void Machine::start_after_accept() {
  const AcceptCaller& caller = *world_.site.caller;
  start_at(world_.site.return_address, world_.site.stack_pointer);
  const std::array bits = {caller.rbx, caller.rbp, caller.r12, caller.r13, caller.r14, caller.r15};
  for (size_t i = 0; i < bits.size(); ++i) state_.registers[kCalleeSaved[i]] = Value(bits[i]).truncated(8);
}

void Machine::push(const Value& value) {
  state_.registers[kRsp] = stack_pointer_of(state_) - 8;
  memory_.store(state_.registers[kRsp], value);
}

Value Machine::pop() {
  const uintptr_t top = stack_pointer_of(state_);
  state_.registers[kRsp] = top + 8;
  return memory_.load(top, 8);
}

Value Machine::argument(int position, int width, Sign sign) {
  const int on_stack = position - static_cast<int>(kArguments.size());
  const Value value = on_stack < 0 ? read_register(kArguments[position], width)
                                   : memory_.load(stack_pointer_of(state_) + 8 + Wide{8} * on_stack, width);
  return facts_.view(memory_.use(value), sign);
}

Value Machine::next_integer(Variadic& variadic, int width, Sign sign) {
  const int position = variadic.integers++;
  if (!variadic.list) return argument(position, width, sign);
  constexpr Wide kRegisterBytes = 8 * kArguments.size();
  const Value offset = memory_.use(memory_.load(*variadic.list, 4)) + Wide{8} * position;
  if (!offset.is_constant()) world_.report.refuse_code(state_.pc, "uses a va_list that cannot be traced");
  const bool is_saved = offset.constant < kRegisterBytes;
  const Value area = memory_.use(memory_.load(*variadic.list + (is_saved ? kSaved : kOnStack), 8));
  return facts_.view(memory_.use(memory_.load(area + offset - (is_saved ? 0 : kRegisterBytes), width)), sign);
}

void Machine::use_next_float(Variadic& variadic) {
  const int position = variadic.floats++;
  if (position >= kFloatRegisters)
    return world_.report.refuse_code(state_.pc, "prints too many floating-point numbers");
  if (!variadic.list)
    return void(
        memory_.use(read_lanes({.kind = Operand::kVector, .base = static_cast<int8_t>(position)})[0]));
  const Value offset = memory_.use(memory_.load(*variadic.list + kNextFloat, 4));
  memory_.read(memory_.use(memory_.load(*variadic.list + kSaved, 8)) + offset + Wide{16} * position, 8);
}

void Machine::set_result(const Value& result) {
  for (const Register number : {kRcx, kRdx, kRsi, kRdi, kR8, kR9, kR10, kR11})
    state_.registers[number] = unset_register(number);
  state_.registers[kRax] = facts_.storable(result.truncated(8));
  state_.flags = {};
  state_.forget(region_around(kVectorFile));
}

}  // namespace coshim::analysis
