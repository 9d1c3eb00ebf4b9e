#include "shim/analysis/x86_64/operation.h"

#include <dlfcn.h>

namespace coshim::analysis {
namespace {

bool is_between(ZydisRegister reg, ZydisRegister first, ZydisRegister last) {
  return reg >= first && reg <= last;
}

int8_t general_register(const code::Decoder& decoder, ZydisRegister reg) {
  if (!is_between(reg, ZYDIS_REGISTER_AL, ZYDIS_REGISTER_R15)) return Operand::kNone;
  return decoder.enclosing_register(reg) - ZYDIS_REGISTER_RAX;
}

Operand convert(const code::Decoder& decoder, const code::Instruction& instruction,
                const ZydisDecodedOperand& from) {
  Operand operand;
  operand.size = from.size / 8;
  operand.is_read = (from.actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE)) != 0;
  operand.is_written = (from.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
  if (from.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    operand.kind = Operand::kImmediate;
    operand.constant = from.imm.value.s + (from.imm.is_relative ? instruction.end() : 0);
  } else if (from.type == ZYDIS_OPERAND_TYPE_MEMORY) {
    operand.kind = Operand::kMemory;
    operand.constant = instruction.rip_relative_target().value_or(from.mem.disp.value);
    if (from.mem.segment == ZYDIS_REGISTER_FS)
      operand.constant += reinterpret_cast<int64_t>(__builtin_thread_pointer());
    operand.base = general_register(decoder, from.mem.base);
    operand.index = general_register(decoder, from.mem.index);
    operand.scale = from.mem.scale;
  } else if (from.type == ZYDIS_OPERAND_TYPE_REGISTER) {
    const ZydisRegister reg = from.reg.value;
    if (is_between(reg, ZYDIS_REGISTER_XMM0, ZYDIS_REGISTER_ZMM31)) {
      operand.kind = Operand::kVector;
      operand.base = (reg - ZYDIS_REGISTER_XMM0) % 32;
    } else if ((operand.base = general_register(decoder, reg)) != Operand::kNone) {
      operand.kind =
          is_between(reg, ZYDIS_REGISTER_AH, ZYDIS_REGISTER_BH) ? Operand::kHighByte : Operand::kRegister;
    }
  }
  return operand;
}

Operation::Flow flow_of(const ZydisDecodedInstruction& info) {
  const ZydisInstructionCategory category = info.meta.category;
  if (category == ZYDIS_CATEGORY_CMOV || category == ZYDIS_CATEGORY_SETCC) return Operation::kSelects;
  // Not loop, jrcxz or xbegin.
  if (category == ZYDIS_CATEGORY_COND_BR && is_any(info.opcode & 0xf0, {0x70, 0x80}))
    return Operation::kBranch;
  if (category == ZYDIS_CATEGORY_UNCOND_BR) return Operation::kJump;
  if (category == ZYDIS_CATEGORY_CALL) return Operation::kCall;
  if (category == ZYDIS_CATEGORY_RET) return Operation::kReturn;
  const bool stops = is_any(info.mnemonic, {ZYDIS_MNEMONIC_UD2, ZYDIS_MNEMONIC_HLT, ZYDIS_MNEMONIC_INT3});
  return stops ? Operation::kStop : Operation::kNext;  // Machine::execute refuses what it does not know.
}

bool only_computes(const ZydisDecodedInstruction& info) {
  if (is_any(info.mnemonic, {ZYDIS_MNEMONIC_LDMXCSR, ZYDIS_MNEMONIC_STMXCSR, ZYDIS_MNEMONIC_MASKMOVDQU,
                             ZYDIS_MNEMONIC_FXSAVE}))
    return false;
  return is_any(info.mnemonic, {ZYDIS_MNEMONIC_ROL, ZYDIS_MNEMONIC_ROR}) ||
         is_any(info.meta.category,
                {ZYDIS_CATEGORY_BINARY, ZYDIS_CATEGORY_BITBYTE, ZYDIS_CATEGORY_CONVERT,
                 ZYDIS_CATEGORY_DATAXFER, ZYDIS_CATEGORY_LOGICAL, ZYDIS_CATEGORY_LOGICAL_FP,
                 ZYDIS_CATEGORY_SHIFT, ZYDIS_CATEGORY_SSE, ZYDIS_CATEGORY_BMI1, ZYDIS_CATEGORY_LZCNT});
}

}  // namespace

Operation& Program::at(uintptr_t address) {
  const auto [entry, is_new] = operations_.try_emplace(address);
  if (is_new) entry->second = decode(address);
  return entry->second;
}

Operation Program::decode(uintptr_t address) {
  Operation operation;
  code::FullInstruction instruction;
  const Mapping* mapping = image_.mapping_at(address);
  if (mapping == nullptr || !mapping->is_executable) return operation;
  if (!decoder_.decode(address, address + image_.readable_from(address), instruction)) return operation;
  const ZydisDecodedInstruction& info = instruction.info;
  operation.next = instruction.end();
  operation.mnemonic = info.meta.category == ZYDIS_CATEGORY_PREFETCH ? ZYDIS_MNEMONIC_NOP : info.mnemonic;
  operation.flow = flow_of(info);
  operation.condition = info.opcode & 0xf;
  operation.is_string = info.meta.category == ZYDIS_CATEGORY_STRINGOP;
  operation.only_computes = only_computes(info);
  operation.repeats =
      (info.attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)) != 0;
  for (int i = 0; i < info.operand_count; ++i) {
    const ZydisDecodedOperand& from = instruction.operands[i];
    const Operand operand = convert(decoder_, instruction, from);
    if (operand.size > 16 && operation.mnemonic != ZYDIS_MNEMONIC_NOP)
      operation.flow = Operation::kUnsupported;
    if (operand.kind == Operand::kOther) {
      if (is_between(from.reg.value, ZYDIS_REGISTER_ST0, ZYDIS_REGISTER_MM7))
        operation.flow = Operation::kUnsupported;
      operation.sets_flags |=
          operand.is_written && is_between(from.reg.value, ZYDIS_REGISTER_FLAGS, ZYDIS_REGISTER_RFLAGS);
    } else if (operation.count == operation.operands.size()) {
      operation.flow = Operation::kUnsupported;
    } else {
      operation.operands[operation.count++] = operand;
      operation.visible += i < info.operand_count_visible;
    }
  }
  return operation;
}

uintptr_t Program::buffer_of(const char* function) {
  constexpr int kInstructionsSearched = 24;
  constexpr int64_t kThreadLocalReach = 1 << 20;
  auto pc = reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, function));
  for (int i = 0; i < kInstructionsSearched && image_.is_libc(pc) && at(pc).flow == Operation::kNext;
       ++i, pc = at(pc).next) {
    const Operand& source = at(pc).operands[1];
    if (source.kind != Operand::kMemory || source.base != Operand::kNone || !image_.is_libc(source.constant))
      continue;
    if (at(pc).mnemonic == ZYDIS_MNEMONIC_LEA) {
      if (image_.mapping_at(source.constant)->is_writable) return source.constant;
    } else if (const int64_t offset = image_.read(source.constant, 8).value_or(0);
               offset < 0 && offset > -kThreadLocalReach) {
      return reinterpret_cast<uintptr_t>(__builtin_thread_pointer()) + offset;
    }
  }
  return 0;
}

}  // namespace coshim::analysis
