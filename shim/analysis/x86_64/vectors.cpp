// Vector registers, as two lanes of eight bytes, and instructions whose results are not worked out.
// Compilers use vectors to clear and copy structures, so moves must keep zeros and pointers.
#include "shim/analysis/x86_64/machine.h"

namespace coshim::analysis {
namespace {

Span lane_of(const Operand& operand, uintptr_t lane) {
  const uintptr_t begin = kVectorFile + 16 * operand.base + 8 * lane;
  return {begin, begin + 8};
}

}  // namespace

Machine::Lanes Machine::read_lanes(const Operand& operand) {
  if (operand.kind == Operand::kVector) {
    Lanes lanes;
    for (uintptr_t lane = 0; lane < 2; ++lane) {
      const Cell* cell = state_.cell_at(lane_of(operand, lane).begin);
      lanes[lane] = cell != nullptr ? cell->value : Value::unset(kVectorFile);
    }
    return lanes;
  }
  if (operand.size <= 8) return {facts_.view(read(operand), Sign::kUnsigned), 0};
  const Value address = address_of(operand);
  return {memory_.load(address, 8), memory_.load(address + 8, 8)};
}

void Machine::write_lanes(const Operand& operand, const Lanes& lanes) {
  if (operand.kind == Operand::kVector) {
    for (uintptr_t lane = 0; lane < 2; ++lane)
      state_.put({lane_of(operand, lane), Cell::kValue, lanes[lane].truncated(8)});
  } else if (operand.size <= 8) {
    write(operand, lanes[0].truncated(operand.size));
  } else {
    const Value address = address_of(operand);
    const bool is_element =
        operand.index != Operand::kNone || (operand.base != Operand::kNone && operand.base != kRsp);
    memory_.store(address, lanes[0], is_element);
    memory_.store(address + 8, lanes[1], is_element);
  }
}

bool Machine::execute_vector(const Operation& operation) {
  const Operand& target = operation.operands[0];
  const Operand& source = operation.operands[1];
  switch (operation.mnemonic) {
    case ZYDIS_MNEMONIC_MOVAPS:
    case ZYDIS_MNEMONIC_MOVAPD:
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_MOVUPD:
    case ZYDIS_MNEMONIC_MOVDQA:
    case ZYDIS_MNEMONIC_MOVDQU:
      write_lanes(target, read_lanes(source));
      return true;
    case ZYDIS_MNEMONIC_MOVSD:
    case ZYDIS_MNEMONIC_MOVSS:
      if (target.kind == source.kind) return false;
      [[fallthrough]];
    case ZYDIS_MNEMONIC_MOVD:
    case ZYDIS_MNEMONIC_MOVQ:
      write_lanes(target, {read_lanes(source)[0], 0});
      return true;
    case ZYDIS_MNEMONIC_PXOR:
    case ZYDIS_MNEMONIC_XORPS:
    case ZYDIS_MNEMONIC_XORPD:
      if (source.kind != Operand::kVector || target.base != source.base) return false;
      write_lanes(target, {0, 0});
      return true;
    case ZYDIS_MNEMONIC_MOVHPS:
    case ZYDIS_MNEMONIC_MOVLHPS:
    case ZYDIS_MNEMONIC_PUNPCKLQDQ:
      target.kind == Operand::kVector ? write_lanes(target, {read_lanes(target)[0], read_lanes(source)[0]})
                                      : write(target, read_lanes(source)[1]);
      return true;
    default:
      return false;
  }
}

// Whatever it writes may be anything, and is unset if something that it reads is.
void Machine::execute_roughly(const Operation& operation) {
  const std::span operands(operation.operands.data(), operation.count);
  // With a register for the bit's number, bt and its like reach beyond their operand.
  const bool tests_bit = operation.mnemonic >= ZYDIS_MNEMONIC_BT && operation.mnemonic <= ZYDIS_MNEMONIC_BTS;
  if (!operation.only_computes ||
      (tests_bit && operands[0].kind == Operand::kMemory && operands[1].kind == Operand::kRegister))
    world_.report.refuse_code(state_.pc, "is an instruction that cannot be followed");
  Value unset;
  if (is_any(operation.mnemonic, {ZYDIS_MNEMONIC_ADC, ZYDIS_MNEMONIC_SBB}))  // These read the carry.
    unset = state_.flags.kind == Comparison::kEquality ? Comparison().left
                                                       : state_.flags.left + state_.flags.right;
  for (const Operand& operand : operands) {
    if (!operand.is_read || operand.kind == Operand::kImmediate || operand.size == 0) continue;
    const bool is_scalar = operand.kind != Operand::kVector && operand.size <= 8;
    const Lanes lanes = is_scalar ? Lanes{read(operand), 0} : read_lanes(operand);
    if (lanes[0].is_unset()) unset = lanes[0];
    // A short operand may be the upper lane, but not if nothing was ever put there.
    if (lanes[1].is_unset() && (operand.size > 8 || lanes[1].constant != kVectorFile)) unset = lanes[1];
  }
  // Whether a division traps depends on its operands.
  if (is_any(operation.mnemonic, {ZYDIS_MNEMONIC_DIV, ZYDIS_MNEMONIC_IDIV})) memory_.use(unset);
  const auto result = [&](int width) {
    return unset.is_unset() ? unset.truncated(width) : facts_.anything(width);
  };
  for (const Operand& operand : operands) {
    if (!operand.is_written || operand.size == 0) continue;
    if (operand.kind == Operand::kVector && operand.size <= 8) {
      const Value upper = read_lanes(operand)[1];
      write_lanes(operand, {result(8), upper.is_unset() ? upper : result(8)});
    } else {
      operand.size > 8 ? write_lanes(operand, {result(8), result(8)}) : write(operand, result(operand.size));
    }
  }
  if (operation.sets_flags) set_flags(Comparison::kUnknown, unset);
}

}  // namespace coshim::analysis
