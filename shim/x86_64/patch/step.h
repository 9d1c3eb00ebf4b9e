// step.h: what the rewriter knows of one instruction, and how it is moved.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "shim/x86_64/code/decoder.h"
#include "shim/x86_64/patch/scratch.h"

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

  uintptr_t end() const { return address + length; }
  bool is_movable() const { return kind < kSyscall; }
  bool falls_through() const { return kind != kJump && kind != kReturn && kind != kIndirectJump; }

  uintptr_t address;
  uintptr_t target;  // Of a direct branch or a rip-relative operand, otherwise 0.
  uint8_t length;
  Kind kind;
  uint8_t displacement_offset;  // For kRipRelative.
  uint8_t condition;            // For kConditionalJump.
  bool uses_unsaved_registers;  // x87, MMX, mask, ymm or zmm registers, or xmm16-31.
};

// Decodes steps. Zydis is most of the cost of patching, and compiled code repeats itself, so this
// remembers the lengths of plain instructions, by the bytes before their displacement and immediates.
class StepReader {
 public:
  explicit StepReader(const code::Decoder& decoder) : decoder_(decoder) {}

  bool ok() const { return known_.ok(); }
  // False if no whole instruction lies between `address` and `limit`.
  bool read(uintptr_t address, uintptr_t limit, Step& out);

 private:
  static constexpr unsigned kSlotBits = 12;
  static constexpr size_t kMaxKeySize = 5;

  struct Known {
    uint64_t key : 56;
    uint64_t length : 8;
  };

  Known& slot(uint64_t key) const;

  const code::Decoder& decoder_;
  Scratch<Known> known_{size_t{1} << kSlotBits, MAP_POPULATE};
};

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
