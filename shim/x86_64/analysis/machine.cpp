#include "shim/x86_64/analysis/machine.h"

namespace coshim::analysis {
namespace {

constexpr int64_t kRoomForAlloca = 1 << 16;  // Stands for whatever size it asks.

bool is_same_register(const Operand& a, const Operand& b) {
  return a.kind == Operand::kRegister && b.kind == a.kind && a.base == b.base;
}

bool is_callee_saved(const Operand& operand) { return std::ranges::count(kCalleeSaved, operand.base) != 0; }

Value named(Value value) {
  if (value.id != 0 || value.exact()) return value;
  value.id = Universe::current().new_id();
  value.traits &= ~Value::kZeroExtended;
  return value;
}

}  // namespace

Value Machine::read_register(int number, int width) {
  Value& value = state_.registers[number];
  if (value.is_nothing()) value = Value::data();
  value = named(value);
  return memory_.use(memory_.look_at(value)).resized(width).sign_extended(width);
}

Value Machine::sum(const Value& a, const Value& b) {
  if (const auto target = memory_.table_target(a, b)) return *target;
  if (const auto target = memory_.table_target(b, a)) return *target;
  return a + b;
}

Value Machine::address_of(const Operand& operand, int width) {
  Value address = Value::of(operand.constant, width);
  if (operand.base != Operand::kNone) {
    const Value base = read_register(operand.base, width);
    const auto frame = base.exact();
    // An offset from the stack or frame pointer names a variable, which is an object of its own.
    const bool is_frame = frame && (operand.base == kRsp || (operand.base == kRbp && operand.constant < 0));
    address = is_frame                ? Value::of(*frame + operand.constant, width)
              : operand.constant == 0 ? base
                                      : base + address;
  }
  if (operand.index == Operand::kNone) return address;
  const Value index = read_register(operand.index, width);
  return sum(address, operand.scale == 1
                          ? index
                          : compute(Operator::kMultiply, index, Value::number(operand.scale, width)));
}

Value Machine::read(const Operand& operand, int width) {
  switch (operand.kind) {
    case Operand::kRegister:
      return read_register(operand.base, width);
    case Operand::kImmediate:
      return Value::of(operand.constant, width);
    case Operand::kMemory:
      return memory_.load(address_of(operand), width);
    case Operand::kHighByte:
      return compute(Operator::kShiftRight, read_register(operand.base, 2), Value::number(8, 2)).resized(1);
    default:
      return Value::data(width);
  }
}

Value Machine::write(const Operand& operand, Value value) {
  value = named(value);
  if (operand.kind == Operand::kMemory) {
    memory_.store(address_of(operand), value, 0,
                  operand.index != Operand::kNone ||
                      (operand.base != Operand::kNone && operand.base != kRsp && operand.base != kRbp));
  } else if (operand.kind == Operand::kHighByte) {
    state_.registers[operand.base] = scramble(read_register(operand.base, 8), value, 8);
  } else if (operand.kind == Operand::kRegister) {
    if (operand.base == kRsp && value.first < 0 && !value.exact()) {
      const uint32_t id = value.id;
      value = Value::of(state_.stack_pointer() - kRoomForAlloca);
      value.id = id;
      state_.narrow(value);
    }
    Value& old = state_.registers[operand.base];
    const bool is_clean =
        value.width >= 4 ||
        (old.origins == 0 && old.targets == 0 && old.has_number() && !old.has(Value::kDirtyAbove) &&
         (old.width <= value.width || (old.lo >= 0 && old.hi >> 8 * value.width == 0)));
    old = is_clean ? value : value.with(Value::kDirtyAbove);
    if (const auto top = value.exact(); top && operand.base == kRsp) old = Value::of(*top);
  }
  return value;
}

void Machine::push(const Value& value, Cell::Mark mark) {
  const Value top = state_.registers[kRsp] = Value::of(state_.stack_pointer() - 8);
  memory_.store(top, value.is_nothing() ? Value::data() : value.resized(8), mark);
}

Value Machine::pop() {
  const uintptr_t top = state_.stack_pointer();
  state_.registers[kRsp] = Value::of(top + 8);
  return memory_.pop(top);
}

void Machine::clobber_for_call() {
  for (const Register number : kCallerSaved) state_.registers[number] = {};
  state_.flags = {};
  state_.erase({kVectorFile, kVectorFile + kFar});
}

void Machine::calculate(const Operation& operation, Operator op) {
  const Operand& target = operation.operands[0];
  const Operand& left = operation.operands[operation.visible == 3 ? 1 : 0];
  const Operand& right = operation.operands[operation.visible == 3 ? 2 : 1];
  const int width = target.size;
  const Value zero = Value::number(0, width);
  const bool is_immediate = right.kind == Operand::kImmediate;
  Value a = zero;
  Value b = zero;
  if (op == Operator::kOr && is_immediate && sign_extend(right.constant, width) == -1) {
    b = Value::number(-1, width);
  } else if (!((op == Operator::kXor || op == Operator::kSubtract) && is_same_register(left, right)) &&
             !(op == Operator::kAnd && is_immediate && right.constant == 0)) {
    a = read(left);
    b = op >= Operator::kShiftLeft ? read(right, 1).resized(width) : read(right, width);
  }

  if (target.kind == Operand::kRegister && target.base == kRsp && !b.exact())
    b = Value::number(kRoomForAlloca);
  // Compilers probe the stack with an `or` of zero.
  if (op == Operator::kOr && b.is_zero() && target.kind == Operand::kMemory) return void(state_.flags = {});
  // clang adds an array's place in the frame after its index.
  if (op == Operator::kAdd && is_immediate && target.base != kRsp && target.kind == Operand::kRegister &&
      a.targets == state_.registers[kRsp].targets && b.lo > 0) {
    a.targets = Value::pointer(state_.stack_pointer() + b.lo).targets;
    b = zero;
  }
  const Value result = write(target, op == Operator::kAdd ? sum(a, b) : compute(op, a, b));
  if (op == Operator::kAdd && b.id != 0 && result.targets == 0) state_.sum = {result.id, b.id, a};
  // After a countdown, it is the result that a branch should narrow.
  if (op == Operator::kSubtract &&
      !(is_immediate && b.lo == 1 && result.id != 0 && !a.has(Value::kFromData))) {
    state_.flags = {Comparison::kSubtraction, a, b};
  } else if (op == Operator::kAnd || op == Operator::kOr || op == Operator::kXor) {
    state_.flags = {Comparison::kSubtraction, result, zero};
  } else if (op == Operator::kMultiply || (op >= Operator::kShiftLeft && !is_immediate)) {
    state_.flags = {};
  } else {
    state_.flags = {Comparison::kResult, result, zero};
  }
}

void Machine::compare(const Operand& left, const Operand& right) {
  Value value = read(left);
  // A test of a register's low bytes can narrow them only if the register is described by those.
  if (left.kind == Operand::kRegister && value.id == 0 && !value.exact() && value.targets == 0) {
    Value& whole = state_.registers[left.base];
    value = named(value);
    if (value.width < whole.width && whole.targets == 0) {
      const bool fits = whole.lo >= 0 && whole.hi >> 8 * value.width == 0 && !whole.has(Value::kDirtyAbove);
      if (fits || value.width < 4 || whole.has(Value::kFromData))
        whole = fits ? value : value.with(Value::kDirtyAbove);
    } else if (value.width > whole.width && !whole.has(Value::kDirtyAbove)) {
      whole = value;
    }
  }
  state_.flags = {Comparison::kSubtraction, value, read(right, left.size)};
}

void Machine::divide(const Operation& operation) {
  const int width = operation.operands[0].size;
  const Value divisor = read(operation.operands[0]);
  const Value dividend = read_register(kRax, width);
  const unsigned traits = (dividend.traits | divisor.traits) & ~(Value::kFromDescriptor | Value::kOfResults);
  Value quotient = Value::data(width);
  Value remainder = Value::data(width);
  if (divisor.targets == 0 && divisor.lo > 0 && read_register(kRdx, width).is_zero()) {
    remainder = Value::between(0, divisor.hi - 1, width).with(Value::kFromData);
    if (dividend.targets == 0 && dividend.lo >= 0) {
      quotient = Value::between(dividend.lo / divisor.hi, dividend.hi / divisor.lo, width);
      if (dividend.exact() && divisor.exact()) remainder = Value::number(dividend.lo % divisor.lo, width);
    }
  }
  state_.registers[kRax] = quotient.with(traits);
  state_.registers[kRdx] = remainder.with(traits);
  state_.flags = {};
}

void Machine::execute_string(const Operation& operation) {
  const auto operand = std::ranges::find(operation.operands, Operand::kMemory, &Operand::kind);
  const int size = operand->size;
  const Value count = operation.repeats ? read_register(kRcx, 8) : Value::number(1);
  const Value length = compute(Operator::kMultiply, count, Value::number(size));
  const auto uses = [&](Register base) {
    return std::ranges::any_of(
        operation.operands, [&](const Operand& o) { return o.kind == Operand::kMemory && o.base == base; });
  };
  const bool stores = operand->is_written;
  if (stores && uses(kRsi)) {
    memory_.copy(read_register(kRdi, 8), read_register(kRsi, 8), length);
  } else if (stores) {
    memory_.fill(read_register(kRdi, 8), length, Content::kWhole, read_register(kRax, size));
  } else if (!uses(kRdi)) {
    state_.registers[kRax] =
        memory_.load(read_register(kRsi, 8), size).with(size < 4 ? Value::kDirtyAbove : 0U);
  }
  for (const Register number : {kRsi, kRdi}) {
    if (!uses(number)) continue;
    const Value pointer = read_register(number, 8);
    if (!stores) count.hi < 0 ? memory_.read_string(pointer) : memory_.read_bytes(pointer, length);
    state_.registers[number] = stores || !operation.repeats ? pointer + length : pointer.onwards();
  }
  if (operation.repeats)
    state_.registers[kRcx] = stores ? Value::number(0) : Value::between(min_of(8), max_of(8));
  if (!stores) state_.flags = {};
}

// Whatever it reads may end up, in any form, in whatever it writes.
void Machine::execute_unknown(const Operation& operation) {
  const std::span operands(operation.operands.data(), operation.count);
  Value inputs;
  for (const Operand& operand : operands) {
    if (!operand.is_read || operand.kind == Operand::kImmediate) continue;
    if (operand.kind == Operand::kVector || (operand.size > 8 && operand.size % 16 == 0)) {
      for (const Value& lane : read_lanes(operand)) inputs = scramble(inputs, lane, 8);
    } else if (operand.size > 8) {
      memory_.read_bytes(address_of(operand), Value::number(operand.size));
    } else if (operand.size != 0) {
      inputs = scramble(inputs, read(operand), 8);
    }
  }
  for (const Operand& operand : operands) {
    if (!operand.is_written) continue;
    if (operand.kind == Operand::kVector) {
      write_lanes(operand, {scramble(inputs, {}, 8), scramble(inputs, {}, 8)});
    } else if (operand.size > 8) {
      memory_.fill(address_of(operand), Value::number(operand.size), Content::kWhole,
                   scramble(inputs, {}, 8));
    } else if (operand.size != 0) {
      write(operand, scramble(inputs, {}, operand.size));
    }
  }
  if (operation.sets_flags) state_.flags = {};
}

void Machine::select(const Operation& operation, bool holds) {
  const Operand& target = operation.operands[0];
  if (operation.visible == 1) {
    write(target, Value::number(holds, 1));
  } else if (holds || target.size == 4) {
    write(target, read(operation.operands[holds]));
  }
}

void Machine::execute(const Operation& operation) {
  if (operation.is_string) return execute_string(operation);
  const Operand& first = operation.operands[0];
  const Operand& second = operation.operands[1];
  const auto update = [&](Operator op, const Value& a, const Value& b) {
    const Value result = write(first, compute(op, a, b));
    if (operation.sets_flags) state_.flags = {Comparison::kResult, result, Value::number(0, first.size)};
  };
  const auto constant = [&](int64_t n) { return Value::number(n, first.size); };
  switch (operation.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_ENDBR64:
    case ZYDIS_MNEMONIC_VZEROUPPER:
      return;
    case ZYDIS_MNEMONIC_MOV:
      if (second.kind == Operand::kMemory && second.base == kRbp &&
          first.size == 8) {  // May restore a register.
        const auto address = address_of(second).exact();
        const Cell* cell = address ? state_.cell_at(*address) : nullptr;
        const bool is_saved = cell != nullptr ? cell->is(Cell::kPushed)
                                              : address && is_callee_saved(first) && second.constant < 0 &&
                                                    second.constant >= -40;
        if (is_saved) return void(write(first, memory_.pop(*address)));
      }
      return void(write(first, read(second, first.size)));
    case ZYDIS_MNEMONIC_MOVZX:
      return void(write(first, read(second).resized(first.size)));
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CBW:
    case ZYDIS_MNEMONIC_CWDE:
    case ZYDIS_MNEMONIC_CDQE:
      return void(write(first, read(second).sign_extended(first.size)));
    case ZYDIS_MNEMONIC_CDQ:
    case ZYDIS_MNEMONIC_CQO:
      return update(Operator::kShiftSigned, read(second), constant(8 * first.size - 1));
    case ZYDIS_MNEMONIC_LEA:
      return void(write(first, address_of(second, first.size)));
    case ZYDIS_MNEMONIC_PUSH:
      return push(first.kind == Operand::kRegister ? state_.registers[first.base] : read(first, 8),
                  Cell::kPushed);
    case ZYDIS_MNEMONIC_POP:
      return void(write(first, pop()));
    case ZYDIS_MNEMONIC_LEAVE:
      state_.registers[kRsp] = read_register(kRbp, 8);
      state_.registers[kRbp] = pop();
      return;
    case ZYDIS_MNEMONIC_XCHG: {
      const Value one = read(first);
      const Value other = read(second);
      write(first, other);
      return void(write(second, one));
    }
    case ZYDIS_MNEMONIC_ADD:
      return calculate(operation, Operator::kAdd);
    case ZYDIS_MNEMONIC_SUB:
      return calculate(operation, Operator::kSubtract);
    case ZYDIS_MNEMONIC_AND:
      return calculate(operation, Operator::kAnd);
    case ZYDIS_MNEMONIC_OR:
      return calculate(operation, Operator::kOr);
    case ZYDIS_MNEMONIC_XOR:
      return calculate(operation, Operator::kXor);
    case ZYDIS_MNEMONIC_SHL:
      return calculate(operation, Operator::kShiftLeft);
    case ZYDIS_MNEMONIC_SHR:
      return calculate(operation, Operator::kShiftRight);
    case ZYDIS_MNEMONIC_SAR:
      return calculate(operation, Operator::kShiftSigned);
    case ZYDIS_MNEMONIC_IMUL:
      return operation.visible == 1 ? execute_unknown(operation) : calculate(operation, Operator::kMultiply);
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
      return first.size < 4 ? execute_unknown(operation) : divide(operation);
    case ZYDIS_MNEMONIC_INC:
      return update(Operator::kAdd, read(first), constant(1));
    case ZYDIS_MNEMONIC_DEC:
      return update(Operator::kAdd, read(first), constant(-1));
    case ZYDIS_MNEMONIC_NEG:
      return update(Operator::kSubtract, constant(0), read(first));
    case ZYDIS_MNEMONIC_NOT:
      return update(Operator::kSubtract, constant(-1), read(first));
    case ZYDIS_MNEMONIC_ADC:
    case ZYDIS_MNEMONIC_SBB: {
      const Operator op = operation.mnemonic == ZYDIS_MNEMONIC_ADC ? Operator::kAdd : Operator::kSubtract;
      const bool cancels = op == Operator::kSubtract && is_same_register(first, second);
      const Value partial = cancels ? constant(0) : compute(op, read(first), read(second, first.size));
      return update(op, partial, Value::between(0, 1, first.size));
    }
    case ZYDIS_MNEMONIC_CMP:
      return compare(first, second);
    case ZYDIS_MNEMONIC_TEST:
      if (is_same_register(first, second)) return compare(first, {.kind = Operand::kImmediate});
      state_.flags = {Comparison::kSubtraction,
                      compute(Operator::kAnd, read(first), read(second, first.size)), constant(0)};
      return;
    default:
      if (!execute_vector(operation)) execute_unknown(operation);
  }
}

}  // namespace coshim::analysis
