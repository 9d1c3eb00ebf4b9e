// Vector registers, as two lanes of eight bytes. Compilers use them to clear and copy structures, so
// moves must keep zeros and pointers. Wider registers are folded: a lane stands for every second one.
#include "shim/x86_64/analysis/machine.h"

namespace coshim::analysis {
namespace {

Span lane_of(const Operand& operand, int lane) {
  const uintptr_t begin = kVectorFile + 16 * operand.base + 8 * lane;
  return {begin, begin + 8};
}

}  // namespace

Machine::Lanes Machine::read_lanes(const Operand& operand) {
  Lanes lanes;
  if (operand.kind == Operand::kVector) {
    for (int lane = 0; lane < 2; ++lane) {
      const Cell* cell = state_.cell_at(lane_of(operand, lane).begin);
      lanes[lane] = cell != nullptr ? cell->value : Value::data();
    }
  } else if (operand.size <= 8) {
    lanes = {read(operand).resized(8), Value::number(0)};
  } else {
    const Value address = address_of(operand);
    for (int lane = 0; lane < operand.size / 8; ++lane) {
      lanes[lane % 2] = join(lanes[lane % 2], memory_.load(address + 8 * lane, 8));
    }
  }
  return lanes;
}

void Machine::write_lanes(const Operand& operand, const Lanes& lanes) {
  if (operand.kind == Operand::kVector) {
    for (int lane = 0; lane < 2; ++lane) state_.put({lane_of(operand, lane), lanes[lane]});
  } else if (operand.size <= 8) {
    write(operand, lanes[0].resized(operand.size));
  } else {
    const Value address = address_of(operand);
    for (int lane = 0; lane < operand.size / 8; ++lane) {
      memory_.store(address + 8 * lane, lanes[lane % 2], Cell::kBlob);
    }
  }
}

bool Machine::execute_vector(const Operation& operation) {
  if (operation.visible < 2) return false;
  const Operand& target = operation.operands[0];
  // The AVX forms name a separate first source.
  const Operand& left = operation.operands[operation.visible - 2];
  const Operand& right = operation.operands[operation.visible - 1];
  const auto pair = [&](int left_lane, int right_lane) {
    write_lanes(target, {read_lanes(left)[left_lane], read_lanes(right)[right_lane]});
    return true;
  };
  switch (operation.mnemonic) {
    case ZYDIS_MNEMONIC_MOVAPS:
    case ZYDIS_MNEMONIC_MOVAPD:
    case ZYDIS_MNEMONIC_MOVUPS:
    case ZYDIS_MNEMONIC_MOVUPD:
    case ZYDIS_MNEMONIC_MOVDQA:
    case ZYDIS_MNEMONIC_MOVDQU:
    case ZYDIS_MNEMONIC_VMOVAPS:
    case ZYDIS_MNEMONIC_VMOVUPS:
    case ZYDIS_MNEMONIC_VMOVDQA:
    case ZYDIS_MNEMONIC_VMOVDQU:
      write_lanes(target, read_lanes(right));
      return true;
    case ZYDIS_MNEMONIC_MOVD:
    case ZYDIS_MNEMONIC_MOVQ:
    case ZYDIS_MNEMONIC_VMOVD:
    case ZYDIS_MNEMONIC_VMOVQ:
      write_lanes(target, {read_lanes(right)[0], Value::number(0)});
      return true;
    case ZYDIS_MNEMONIC_PXOR:
    case ZYDIS_MNEMONIC_XORPS:
    case ZYDIS_MNEMONIC_XORPD:
    case ZYDIS_MNEMONIC_VPXOR:
    case ZYDIS_MNEMONIC_VXORPS:
      if (right.kind != Operand::kVector || left.base != right.base) return false;
      write_lanes(target, {Value::number(0), Value::number(0)});
      return true;
    case ZYDIS_MNEMONIC_MOVHPS:
    case ZYDIS_MNEMONIC_MOVHPD:
      if (target.kind == Operand::kVector) return pair(0, 0);
      write(target, read_lanes(right)[1]);
      return true;
    case ZYDIS_MNEMONIC_MOVLHPS:
    case ZYDIS_MNEMONIC_PUNPCKLQDQ:
    case ZYDIS_MNEMONIC_VPUNPCKLQDQ:
      return pair(0, 0);
    case ZYDIS_MNEMONIC_PUNPCKHQDQ:
      return pair(1, 1);
    case ZYDIS_MNEMONIC_MOVHLPS:
      write_lanes(target, {read_lanes(right)[1], read_lanes(left)[1]});
      return true;
    case ZYDIS_MNEMONIC_PADDQ:
    case ZYDIS_MNEMONIC_VPADDQ:
    case ZYDIS_MNEMONIC_PSUBQ:
    case ZYDIS_MNEMONIC_VPSUBQ: {
      const bool adds =
          operation.mnemonic == ZYDIS_MNEMONIC_PADDQ || operation.mnemonic == ZYDIS_MNEMONIC_VPADDQ;
      const Operator op = adds ? Operator::kAdd : Operator::kSubtract;
      const Lanes a = read_lanes(left);
      const Lanes b = read_lanes(right);
      write_lanes(target, {compute(op, a[0], b[0]), compute(op, a[1], b[1])});
      return true;
    }
    default:
      return false;
  }
}

}  // namespace coshim::analysis
