// machine.h: what x86-64 instructions do to the state, and how functions are called.
#pragma once

#include "shim/analysis/memory/memory.h"
#include "shim/analysis/values/arithmetic.h"
#include "shim/analysis/x86_64/operation.h"

namespace coshim::analysis {

inline Value unset_register(size_t number) { return Value::unset(kRegisters + 8 * number); }
// 0 if it is not known.
inline uintptr_t stack_pointer_of(const State& state) {
  return state.registers[kRsp].is_constant() ? static_cast<uintptr_t>(state.registers[kRsp].constant) : 0;
}

// The arguments behind a format: from a position on, or in a va_list.
struct Variadic {
  int integers = 0;
  int floats = 0;
  std::optional<Value> list = {};
};

class Machine {
 public:
  Machine(World& world, Memory& memory)
      : world_(world), state_(world.state), facts_(world.state.facts), memory_(memory) {}

  // One that is not a jump.
  void execute(const Operation& operation);
  // A setcc or cmovcc, whose condition is known.
  void select(const Operation& operation, bool holds);
  // Narrows the state to where the instruction's condition is as given. False if it cannot be.
  bool assume(const Operation& operation, bool holds);
  // Where a jump or call leads.
  Value target_of(const Operation& operation) {
    return memory_.use(facts_.view(read(operation.operands[0], 8), Sign::kUnsigned));
  }

  // In calls.cpp.
  void start_at(uintptr_t pc, uintptr_t stack_pointer);
  void start_after_accept();
  void push(const Value& value);
  Value pop();
  Value argument(int position, int width, Sign sign);
  Value next_integer(Variadic& variadic, int width, Sign sign);
  void use_next_float(Variadic& variadic);
  // Forgets what a callee may have changed.
  void set_result(const Value& result);

 private:
  using Lanes = std::array<Value, 2>;

  Value read(const Operand& operand, int width, Sign sign = Sign::kSigned);
  Value read(const Operand& operand) { return read(operand, operand.size); }
  Value read_register(int number, int width);
  int known_width(const Operand& operand, int width) const;
  Value sum_of(const Operand& operand, int width);
  Value address_of(const Operand& operand) {
    return facts_.view(memory_.use(sum_of(operand, 8)), Sign::kUnsigned);
  }
  void write(const Operand& operand, const Value& value);
  void write_register(int number, int size, const Value& value);
  void set_flags(Comparison::Kind kind, const Value& left, const Value& right = 0) {
    state_.flags = {kind, left, right.truncated(left.width)};
  }

  void extend(const Operation& operation, Sign sign);
  void calculate(const Operation& operation, Operator op);
  void compare(const Operand& first, const Operand& second);
  void execute_string(const Operation& operation);

  // In vectors.cpp.
  bool execute_vector(const Operation& operation);
  void execute_roughly(const Operation& operation);
  Lanes read_lanes(const Operand& operand);
  void write_lanes(const Operand& operand, const Lanes& lanes);

  World& world_;
  State& state_;
  Facts& facts_;
  Memory& memory_;
};

}  // namespace coshim::analysis
