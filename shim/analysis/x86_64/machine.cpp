#include "shim/analysis/x86_64/machine.h"

namespace coshim::analysis {
namespace {

constexpr std::pair<ZydisMnemonic, Operator> kOperators[] = {
    {ZYDIS_MNEMONIC_ADD, Operator::kAdd},        {ZYDIS_MNEMONIC_SUB, Operator::kSubtract},
    {ZYDIS_MNEMONIC_AND, Operator::kAnd},        {ZYDIS_MNEMONIC_OR, Operator::kOr},
    {ZYDIS_MNEMONIC_XOR, Operator::kXor},        {ZYDIS_MNEMONIC_SHL, Operator::kShiftLeft},
    {ZYDIS_MNEMONIC_SHR, Operator::kShiftRight}, {ZYDIS_MNEMONIC_SAR, Operator::kShiftSigned}};

bool is_same_register(const Operand& a, const Operand& b) {
  return a.kind == Operand::kRegister && b.kind == a.kind && a.base == b.base;
}

}  // namespace

Value Machine::read_register(int number, int width) {
  Value& value = state_.registers[number];
  if (width > value.width && value.width < 4 && !value.is_unset())
    return unset_register(number).truncated(width);
  if (width > value.width) {
    // Copies get the same unknown, so that a test of one still narrows all.
    const Value narrow = value;
    const Value wide = facts_.view(narrow, Sign::kUnsigned);
    for (Value& copy : state_.registers) {
      if (copy == narrow && copy.width == narrow.width) copy = wide;
    }
  }
  return facts_.simplified(value).truncated(width);
}

// Compilers compute with whole registers where only the low byte is set, and matters.
int Machine::known_width(const Operand& operand, int width) const {
  const int known = operand.kind == Operand::kRegister ? state_.registers[operand.base].width : width;
  return known < 4 ? std::min(known, width) : width;
}

Value Machine::sum_of(const Operand& operand, int width) {
  Value sum = Value(operand.constant).truncated(width);
  if (operand.base != Operand::kNone) sum = sum + read_register(operand.base, width);
  if (operand.index != Operand::kNone)
    sum = add_multiple(sum, read_register(operand.index, width), operand.scale);
  return sum;
}

Value Machine::read(const Operand& operand, int width, Sign sign) {
  switch (operand.kind) {
    case Operand::kRegister:
      return read_register(operand.base, width);
    case Operand::kMemory:
      return memory_.load(address_of(operand), width, sign);
    case Operand::kHighByte:
      return compute(facts_, Operator::kShiftRight, read_register(operand.base, 2), 8).truncated(1);
    default:
      return Value(operand.constant).truncated(width);
  }
}

void Machine::write_register(int number, int size, const Value& value) {
  Value& old = state_.registers[number];
  const auto is_below = [&](const Value& other, int width) {
    const Interval bounds = facts_.rough(other);
    return bounds.lo >= 0 && bounds.hi < modulus(width);
  };
  const bool is_zero_above = value.width == size && (size >= 4 || (old.width >= 4 && is_below(old, size)));
  const bool is_exact =
      value.is_constant() ? size != 4 || value.constant >= 0 : size < 4 || is_below(value, size);
  old = is_zero_above && size < 8 && is_exact ? facts_.view(value, Sign::kUnsigned) : value;
}

void Machine::write(const Operand& operand, const Value& value) {
  const Value stored = facts_.storable(value);
  if (operand.kind == Operand::kRegister) {
    write_register(operand.base, operand.size, stored);
  } else if (operand.kind == Operand::kMemory) {
    const bool names_variable =
        operand.index == Operand::kNone && (operand.base == Operand::kNone || operand.base == kRsp ||
                                            (operand.base == kRbp && operand.constant < 0));
    memory_.store(address_of(operand), stored, !names_variable);
  } else {
    const Value whole = read_register(operand.base, 8);
    state_.registers[operand.base] =
        whole.is_unset() || stored.is_unset() ? (whole + stored) : facts_.anything();
  }
}

void Machine::extend(const Operation& operation, Sign sign) {
  const Operand& source = operation.operands[1];
  write(operation.operands[0],
        facts_.view(read(source, source.size, sign), sign).truncated(operation.operands[0].size));
}

void Machine::calculate(const Operation& operation, Operator op) {
  const Operand& target = operation.operands[0];
  const Operand& left = operation.operands[operation.visible == 3 ? 1 : 0];
  const Operand& right = operation.operands[operation.visible == 3 ? 2 : 1];
  const bool shifts = op >= Operator::kShiftLeft;
  const bool is_immediate = right.kind == Operand::kImmediate;
  // Compilers probe the stack with an `or` of zero.
  if (op == Operator::kOr && is_immediate && right.constant == 0 && target.kind == Operand::kMemory)
    return void(state_.flags = {});

  int width =
      shifts ? target.size : std::min(known_width(left, target.size), known_width(right, target.size));
  const bool cancels = (op == Operator::kXor || op == Operator::kSubtract) && is_same_register(left, right);
  const bool overrides =
      is_immediate && ((op == Operator::kAnd && right.constant == 0) ||
                       (op == Operator::kOr && sign_extend(right.constant, target.size) == -1));
  if (cancels || overrides) width = target.size;
  const Value a = cancels || overrides ? Value(0).truncated(width) : read(left, width);
  const Value b = cancels ? a : read(right, shifts ? 1 : width);
  Value result = compute(facts_, op, a, b);
  if (result.width < target.size && target.kind == Operand::kMemory)
    result = unset_register(right.base).truncated(target.size);
  if (operation.mnemonic != ZYDIS_MNEMONIC_TEST) write(target, result);

  if (result.width < target.size || (shifts && !is_immediate)) {
    state_.flags = {};
  } else if (op == Operator::kSubtract) {
    set_flags(Comparison::kSubtraction, a, b);
  } else if (op == Operator::kAnd || op == Operator::kOr || op == Operator::kXor) {
    set_flags(Comparison::kSubtraction, result);
  } else {
    set_flags(op == Operator::kMultiply ? Comparison::kUnknown : Comparison::kResult, result);
  }
}

// Compilers inline strcmp as a comparison of words, which may reach past the end of a short string. Its zero
// then makes them differ, whatever lies beyond.
void Machine::compare(const Operand& first, const Operand& second) {
  const Value left = read(first);
  const Value right = read(second, first.size);
  set_flags(Comparison::kSubtraction, left, right);
  if (!left.is_unset() || first.kind != Operand::kMemory || !right.is_constant()) return;
  int length = 0;
  while (length < first.size && (right.constant >> 8 * length & UINT8_MAX) != 0) ++length;
  const Value address = address_of(first);
  if (length < first.size - 1 || !memory_.is_string(address)) return;
  const Value is_equal = facts_.between(0, 1);
  memory_.note_length_unless_zero(address, length, is_equal);
  set_flags(Comparison::kEquality, is_equal, 1);
}

void Machine::execute_string(const Operation& operation) {
  const auto number_in = [&](Register number) {
    return facts_.view(memory_.use(read_register(number, 8)), Sign::kUnsigned);
  };
  const auto target = std::ranges::find(operation.operands, Operand::kMemory, &Operand::kind);
  if (!target->is_written)
    return world_.report.refuse_code(state_.pc, "is an instruction that cannot be followed");
  const Value length = (operation.repeats ? number_in(kRcx) : 1) * target->size;
  const Value to = number_in(kRdi);
  if (std::ranges::any_of(operation.operands,
                          [](const Operand& o) { return o.kind == Operand::kMemory && o.base == kRsi; })) {
    memory_.copy(to, number_in(kRsi), length);
    state_.registers[kRsi] = facts_.storable(number_in(kRsi) + length);
  } else {
    memory_.write(to, length,
                  memory_.use(read_register(kRax, target->size)).is(0) ? Content::kZeros : Content::kData);
  }
  state_.registers[kRdi] = facts_.storable(to + length);
  if (operation.repeats) state_.registers[kRcx] = 0;
}

void Machine::select(const Operation& operation, bool holds) {
  const Operand& target = operation.operands[0];
  if (operation.visible == 1) {
    write(target, Value(holds).truncated(1));
  } else if (holds || target.size == 4) {
    write(target, read(operation.operands[holds], known_width(operation.operands[holds], target.size)));
  }
}

// The condition is the low four bits of the opcode, and its lowest bit negates it.
bool Machine::assume(const Operation& operation, bool holds) {
  enum : uint8_t { kBelow = 2, kZero = 4, kBelowOrEqual = 6, kSign = 8, kLess = 12, kLessOrEqual = 14 };
  const bool is_negated = holds == ((operation.condition & 1) != 0);
  unsigned test = operation.condition & ~1U;
  Value a = facts_.simplified(memory_.use(state_.flags.left));
  Value b = facts_.simplified(memory_.use(state_.flags.right));
  if (state_.flags.kind == Comparison::kUnknown) return true;
  if (test == kZero)
    return facts_.assume(a, is_negated ? Relation::kUnequal : Relation::kEqual, b, Sign::kSigned);
  if (state_.flags.kind == Comparison::kEquality)
    world_.report.refuse_code(state_.pc, "may read past the end of a string");
  if (test == kSign) {
    a = a - b;
    b = Value(0).truncated(a.width);
    test = kLess;
  } else if (state_.flags.kind == Comparison::kResult) {
    return true;
  }
  const bool is_strict = test == kBelow || test == kLess;
  if (!is_strict && test != kBelowOrEqual && test != kLessOrEqual) return true;
  if (is_negated) std::swap(a, b);
  return facts_.assume(a, is_strict != is_negated ? Relation::kLess : Relation::kAtMost, b,
                       test < kSign ? Sign::kUnsigned : Sign::kSigned);
}

void Machine::execute(const Operation& operation) {
  if (operation.is_string) return execute_string(operation);
  for (const auto& [mnemonic, op] : kOperators) {
    if (mnemonic == operation.mnemonic) return calculate(operation, op);
  }
  const Operand& first = operation.operands[0];
  const Operand& second = operation.operands[1];
  const auto update = [&](const Value& result) {
    write(first, result.truncated(first.size));
    if (operation.sets_flags) set_flags(Comparison::kResult, result.truncated(first.size));
  };
  switch (operation.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_ENDBR64:
      return;
    case ZYDIS_MNEMONIC_MOV:
      return write(first, read(second, first.kind == Operand::kRegister ? known_width(second, first.size)
                                                                        : first.size));
    case ZYDIS_MNEMONIC_MOVZX:
      return extend(operation, Sign::kUnsigned);
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CBW:
    case ZYDIS_MNEMONIC_CWDE:
    case ZYDIS_MNEMONIC_CDQE:
      return extend(operation, Sign::kSigned);
    case ZYDIS_MNEMONIC_LEA: {
      const int known = second.base != Operand::kNone ? state_.registers[second.base].width : 8;
      return write(first, sum_of(second, known < 4 ? known : first.size));
    }
    case ZYDIS_MNEMONIC_PUSH:
      return push(read(first, 8));
    case ZYDIS_MNEMONIC_POP:
      return write(first, pop());
    case ZYDIS_MNEMONIC_LEAVE:
      state_.registers[kRsp] = memory_.use(read_register(kRbp, 8));
      state_.registers[kRbp] = pop();
      return;
    case ZYDIS_MNEMONIC_IMUL:
      return operation.visible == 1 ? execute_roughly(operation) : calculate(operation, Operator::kMultiply);
    case ZYDIS_MNEMONIC_INC:
      return update(read(first) + 1);
    case ZYDIS_MNEMONIC_DEC:
      return update(read(first) - 1);
    case ZYDIS_MNEMONIC_NEG:
      return update(read(first) * -1);
    case ZYDIS_MNEMONIC_NOT:
      return update(read(first) * -1 - 1);
    case ZYDIS_MNEMONIC_CMP:
      return compare(first, second);
    case ZYDIS_MNEMONIC_TEST:
      return is_same_register(first, second) ? set_flags(Comparison::kSubtraction, read(first))
                                             : calculate(operation, Operator::kAnd);
    default:
      if (!execute_vector(operation)) execute_roughly(operation);
  }
}

}  // namespace coshim::analysis
