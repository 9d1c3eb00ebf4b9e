// unwinder.h: walks a stack in another process, by libunwind. The unwind tables come from the process's
// memory, so its files need not exist any more.
#pragma once

#include <array>
#include <memory>
#include <unordered_map>

#include "launcher/inspect/process.h"

struct unw_addr_space;

namespace coshim::inspect {

// DWARF's numbers.
inline constexpr int kStackPointer = 7, kInstructionPointer = 16;

// Where a walk starts.
struct Snapshot {
  std::array<uintptr_t, kInstructionPointer + 1> registers{};
  // Stands in for the memory at `stack_address`.
  uintptr_t stack_address = 0;
  std::string stack;
};

struct Trace {
  std::vector<uintptr_t> addresses;  // each within the instruction that a frame is at, innermost first
  bool is_complete = false;
};

class Unwinder {
 public:
  static constexpr size_t kMostFrames = 1024;

  explicit Unwinder(const Process& process);
  Trace unwind(const Snapshot& snapshot);

 private:
  struct Accessors;
  using Pages = std::unordered_map<uintptr_t, std::string>;

  bool read_word(uintptr_t address, uintptr_t& word);
  const std::string& page_at(uintptr_t address);

  const Process& process_;
  std::unique_ptr<unw_addr_space, void (*)(unw_addr_space*)> space_;
  const Snapshot* snapshot_ = nullptr;
  Pages image_pages_;
  Pages other_pages_;  // kept for one walk
  std::unordered_map<uintptr_t, bool> has_rules_;
};

}  // namespace coshim::inspect
