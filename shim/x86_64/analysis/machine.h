// machine.h: what instructions other than jumps do to the state.
#pragma once

#include "shim/x86_64/analysis/arithmetic.h"
#include "shim/x86_64/analysis/memory.h"
#include "shim/x86_64/analysis/operation.h"

namespace coshim::analysis {

class Machine {
 public:
  Machine(World& world, Memory& memory) : state_(world.state), memory_(memory) {}

  void execute(const Operation& operation);
  // A setcc or cmovcc, whose condition is known.
  void select(const Operation& operation, bool holds);

  Value read(const Operand& operand, int width);
  void push(const Value& value, Cell::Mark mark);
  // Forgets what a callee may change.
  void clobber_for_call();

 private:
  using Lanes = std::array<Value, 2>;

  Value read(const Operand& operand) { return read(operand, operand.size); }
  Value read_register(int number, int width);
  Value address_of(const Operand& operand, int width = 8);
  Value write(const Operand& operand, Value value);
  Value pop();
  Value sum(const Value& a, const Value& b);

  void calculate(const Operation& operation, Operator op);
  void compare(const Operand& left, const Operand& right);
  void divide(const Operation& operation);
  void execute_string(const Operation& operation);
  void execute_unknown(const Operation& operation);

  // In vectors.cpp.
  bool execute_vector(const Operation& operation);
  Lanes read_lanes(const Operand& operand);
  void write_lanes(const Operand& operand, const Lanes& lanes);

  State& state_;
  Memory& memory_;
};

}  // namespace coshim::analysis
