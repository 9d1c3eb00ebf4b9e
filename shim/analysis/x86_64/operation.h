// operation.h: decoded instructions, in a form that is small and quick to interpret.
#pragma once

#include "shim/analysis/image/image.h"
#include "shim/x86_64/code/decoder.h"

namespace coshim::analysis {

template <typename T>
bool is_any(T value, std::initializer_list<T> set) {
  return std::ranges::find(set, value) != set.end();
}

struct Operand {
  enum Kind : uint8_t { kOther, kRegister, kHighByte, kVector, kMemory, kImmediate };
  static constexpr int8_t kNone = -1;

  int64_t constant = 0;  // The immediate or displacement. Anything relative to rip or fs is resolved.
  uint16_t size = 0;     // In bytes.
  Kind kind = kOther;
  int8_t base = kNone;  // Also the number of a register operand.
  int8_t index = kNone;
  uint8_t scale = 0;
  bool is_read = false;
  bool is_written = false;
};

struct Operation {
  enum Flow : uint8_t { kNext, kSelects, kBranch, kJump, kCall, kReturn, kStop, kUnsupported };

  uintptr_t next = 0;
  ZydisMnemonic mnemonic = ZYDIS_MNEMONIC_INVALID;
  Flow flow = kUnsupported;
  uint8_t condition = 0;  // Of kSelects (setcc and cmovcc) and kBranch.
  uint8_t count = 0;
  uint8_t visible = 0;
  bool is_string = false;
  bool only_computes = false;  // Its results depend on nothing but its operands.
  bool repeats = false;
  bool sets_flags = false;
  bool is_label = false;  // A branch is known to lead here.
  std::array<Operand, 5> operands;
};

class Program {
 public:
  Program(const code::Decoder& decoder, Image& image) : decoder_(decoder), image_(image) {}

  Operation& at(uintptr_t address);
  // The first static or thread-local buffer that a function of libc names, or 0. Calling the function to ask
  // would overwrite what the program may still hold there.
  uintptr_t buffer_of(const char* function);

 private:
  Operation decode(uintptr_t address);

  const code::Decoder& decoder_;
  Image& image_;
  Map<uintptr_t, Operation> operations_;
};

}  // namespace coshim::analysis
