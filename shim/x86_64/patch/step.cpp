#include "shim/x86_64/patch/step.h"

#include <algorithm>
#include <cstring>

namespace coshim::patch {
namespace {

constexpr uint8_t kConditionMask = 0x0f;
constexpr ZydisMnemonic kImmovable[] = {ZYDIS_MNEMONIC_CALL, ZYDIS_MNEMONIC_ENDBR64, ZYDIS_MNEMONIC_HLT,
                                        ZYDIS_MNEMONIC_INT,  ZYDIS_MNEMONIC_INT1,    ZYDIS_MNEMONIC_INT3,
                                        ZYDIS_MNEMONIC_UD0,  ZYDIS_MNEMONIC_UD1,     ZYDIS_MNEMONIC_UD2};

bool is_conditional_jump(const ZydisDecodedInstruction& info) {
  const int row = info.opcode & ~kConditionMask;
  return row == (info.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 0x70 : 0x80);
}

Step::Kind kind_of(const code::Instruction& instruction) {
  const bool is_direct = instruction.branch_target().has_value();
  const ZydisMnemonic mnemonic = instruction.info.mnemonic;
  if (mnemonic == ZYDIS_MNEMONIC_SYSCALL) return Step::kSyscall;
  if (mnemonic == ZYDIS_MNEMONIC_JMP) return is_direct ? Step::kJump : Step::kIndirectJump;
  if (mnemonic == ZYDIS_MNEMONIC_RET) return Step::kReturn;
  if (mnemonic == ZYDIS_MNEMONIC_NOP) return Step::kNop;
  if (std::ranges::count(kImmovable, mnemonic) != 0) return Step::kFixed;
  if (is_direct) return is_conditional_jump(instruction.info) ? Step::kConditionalJump : Step::kFixed;
  if (!instruction.rip_relative_target()) return Step::kPlain;
  return instruction.info.address_width == 64 ? Step::kRipRelative : Step::kFixed;
}

// A test of the opcode alone, which spares nearly every instruction the decoding of its operands.
bool may_use_unsaved_registers(const ZydisDecodedInstruction& info) {
  if (info.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY) return true;
  const uint8_t opcode = info.opcode;
  if (info.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT) return opcode >= 0xd8 && opcode <= 0xdf;
  if (info.opcode_map != ZYDIS_OPCODE_MAP_0F) return true;
  return (opcode >= 0x2a && opcode <= 0x2d) || (opcode >= 0x60 && opcode <= 0x7f) || opcode >= 0xc4;
}

bool is_unsaved_register(const ZydisDecodedOperand& operand) {
  if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return false;
  const auto among = [&](ZydisRegister first, ZydisRegister last) {
    return operand.reg.value >= first && operand.reg.value <= last;
  };
  return among(ZYDIS_REGISTER_ST0, ZYDIS_REGISTER_ST7) || among(ZYDIS_REGISTER_MM0, ZYDIS_REGISTER_MM7) ||
         among(ZYDIS_REGISTER_XMM16, ZYDIS_REGISTER_XMM31) ||
         among(ZYDIS_REGISTER_YMM0, ZYDIS_REGISTER_YMM31) ||
         among(ZYDIS_REGISTER_ZMM0, ZYDIS_REGISTER_ZMM31) || among(ZYDIS_REGISTER_K0, ZYDIS_REGISTER_K7);
}

bool uses_unsaved_registers(const code::Decoder& decoder, const code::Instruction& instruction) {
  if (!may_use_unsaved_registers(instruction.info)) return false;
  code::FullInstruction full;
  return !decoder.decode(instruction.address, instruction.end(), full) ||
         std::any_of(full.operands, full.operands + full.info.operand_count, is_unsaved_register);
}

Step step_of(const code::Decoder& decoder, const code::Instruction& instruction) {
  return {
      .address = instruction.address,
      .target = instruction.branch_target().value_or(instruction.rip_relative_target().value_or(0)),
      .length = instruction.info.length,
      .kind = kind_of(instruction),
      .displacement_offset = instruction.info.raw.disp.offset,
      .condition = static_cast<uint8_t>(instruction.info.opcode & kConditionMask),
      .uses_unsaved_registers = uses_unsaved_registers(decoder, instruction),
  };
}

// How many bytes come before the displacement and the immediates.
size_t size_without_constants(const ZydisDecodedInstruction& info) {
  if (info.raw.disp.size != 0) return info.raw.disp.offset;
  return info.raw.imm[0].size != 0 ? info.raw.imm[0].offset : info.length;
}

}  // namespace

StepReader::Known& StepReader::slot(uint64_t key) const {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return known_[(key * kGoldenRatio) >> (64 - kSlotBits)];
}

bool StepReader::read(uintptr_t address, uintptr_t limit, Step& out) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(address);
  uint64_t keys[kMaxKeySize + 1] = {1};  // The leading 1 tells keys of different sizes apart.
  for (size_t size = 1; size <= kMaxKeySize && address + size <= limit; ++size) {
    keys[size] = keys[size - 1] << 8 | bytes[size - 1];
    const Known known = slot(keys[size]);
    if (known.key != keys[size]) continue;
    out = {address, 0, static_cast<uint8_t>(known.length), Step::kPlain, 0, 0, false};
    return out.end() <= limit;
  }

  code::Instruction instruction;
  if (!decoder_.decode_minimal(address, limit, instruction)) return false;
  out = step_of(decoder_, instruction);
  const size_t size = size_without_constants(instruction.info);
  if (out.kind == Step::kPlain && !out.uses_unsaved_registers && size <= kMaxKeySize) {
    slot(keys[size]) = {keys[size], out.length};
  }
  return true;
}

void Emitter::copy(const void* from, size_t size) {
  std::memcpy(reinterpret_cast<void*>(position_), from, size);
  position_ += size;
}

void Emitter::displacement(uintptr_t target) {
  const auto distance = static_cast<int32_t>(target - (position_ + sizeof(int32_t)));
  copy(&distance, sizeof distance);
}

void Emitter::jump(uintptr_t target) {
  bytes({0xe9});
  displacement(target);
}

void Emitter::short_jump(uintptr_t target) {
  bytes({0xeb, static_cast<uint8_t>(target - (position_ + kShortJumpSize))});
}

void Emitter::relocate(const Step& step) {
  if (step.kind == Step::kJump) return jump(step.target);
  if (step.kind == Step::kConditionalJump) {
    bytes({0x0f, static_cast<uint8_t>(0x80 | step.condition)});
    return displacement(step.target);
  }
  Emitter operand(position_ + step.displacement_offset);
  copy(reinterpret_cast<const void*>(step.address), step.length);
  if (step.kind != Step::kRipRelative) return;
  const size_t immediate_size = step.length - step.displacement_offset - sizeof(int32_t);
  operand.displacement(step.target - immediate_size);
}

}  // namespace coshim::patch
