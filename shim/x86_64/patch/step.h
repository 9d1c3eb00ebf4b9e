// step.h: what the rewriter knows of one instruction, and how it is moved.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "shim/x86_64/code/decoder.h"

namespace coshim::patch {

inline constexpr size_t kSyscallSize = 2;
inline constexpr size_t kJumpSize = 5;
inline constexpr size_t kShortJumpSize = 2;
inline constexpr size_t kMaxInstructionSize = ZYDIS_MAX_INSTRUCTION_LENGTH;

struct Step {
  enum Kind : uint8_t {
    kPlain,
    kNop,
    kRipRelative,
    kConditionalJump,
    kJump,
    kReturn,
    // The rest stay where they are.
    kSyscall,
    kIndirectJump,
    kFixed,  // Calls, endbr64, traps, and branches that have no long form.
  };

  static Step of(const code::Instruction& instruction);

  uintptr_t end() const { return address + length; }
  bool is_movable() const { return kind < kSyscall; }
  bool falls_through() const { return kind != kJump && kind != kReturn && kind != kIndirectJump; }

  uintptr_t address;
  uintptr_t target;  // Of a direct branch or a rip-relative operand, otherwise 0.
  uint8_t length;
  Kind kind;
  uint8_t displacement_offset;  // For kRipRelative.
  uint8_t condition;            // For kConditionalJump.
};

// Whether the instruction holds data in x87, MMX, mask, ymm or zmm registers, or in xmm16-31.
bool uses_unsaved_registers(const code::Decoder& decoder, const code::Instruction& instruction);

// Writes code at the address where it will run. Every target must be within 2 GiB.
class Emitter {
 public:
  explicit Emitter(uintptr_t position) : position_(position) {}

  uintptr_t position() const { return position_; }

  void bytes(std::initializer_list<uint8_t> values) { copy(values.begin(), values.size()); }
  // The last four bytes of an instruction that refers to `target`.
  void displacement(uintptr_t target);
  void jump(uintptr_t target);
  void short_jump(uintptr_t target);
  // An instruction of at most kMaxInstructionSize bytes that does what a movable step or a `syscall` did.
  void relocate(const Step& step);

 private:
  void copy(const void* from, size_t size);

  uintptr_t position_;
};

}  // namespace coshim::patch
