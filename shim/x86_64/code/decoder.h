// decoder.h: x86-64 instruction decoding, by Zydis.
//
// Zydis is opened privately at first use. As a dependency of the preload it would be relocated at
// the start of every program, and its symbols could replace those of a host with its own copy.
#pragma once

#include <Zydis/Zydis.h>

#include <cstdint>
#include <optional>

namespace coshim::code {

struct Instruction {
  uintptr_t address;
  ZydisDecodedInstruction info;

  uintptr_t end() const { return address + info.length; }

  // Where a direct jump, conditional jump or call leads.
  std::optional<uintptr_t> branch_target() const {
    if (!info.raw.imm[0].is_relative) return std::nullopt;
    return end() + info.raw.imm[0].value.s;
  }

  // The address that a rip-relative memory operand names.
  std::optional<uintptr_t> rip_relative_target() const {
    const auto& modrm = info.raw.modrm;
    if (!(info.attributes & ZYDIS_ATTRIB_HAS_MODRM) || modrm.mod != 0 || modrm.rm != 5) return std::nullopt;
    return end() + info.raw.disp.value;
  }
};

struct FullInstruction : Instruction {
  // The first info.operand_count are valid: the visible ones, then the hidden ones.
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

class Decoder {
 public:
  // Null if Zydis cannot be opened. The first call uses dlopen and must not race with another.
  static const Decoder* load();

  // Takes Zydis's code and tables out of the process's resident size, until they are next used.
  void drop_pages() const;

  // Both decode the instruction in memory at `address`, reading nothing at or past `limit`, and
  // return false if there is none. The minimal form fills in the mnemonic, length, encoding, opcode,
  // operand width, meta and raw fields only.
  bool decode_minimal(uintptr_t address, uintptr_t limit, Instruction& out) const;
  bool decode(uintptr_t address, uintptr_t limit, FullInstruction& out) const;

  // rax for al, zmm3 for xmm3; ZYDIS_REGISTER_NONE for a register that is part of no other.
  ZydisRegister enclosing_register(ZydisRegister reg) const;

 private:
  bool open();

  ZydisDecoder minimal_;
  ZydisDecoder full_;
  decltype(&ZydisDecoderDecodeInstruction) decode_instruction_;
  decltype(&ZydisDecoderDecodeFull) decode_full_;
  decltype(&ZydisRegisterGetLargestEnclosing) largest_enclosing_;
};

}  // namespace coshim::code
