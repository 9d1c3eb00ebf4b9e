// state.h: the registers and memory at one point of a handler, as far as they differ from the image.
#pragma once

#include "shim/x86_64/analysis/value.h"

namespace coshim::analysis {

enum Register : uint8_t {
  kRax,
  kRcx,
  kRdx,
  kRbx,
  kRsp,
  kRbp,
  kRsi,
  kRdi,
  kR8,
  kR9,
  kR10,
  kR11,
  kR12,
  kR13,
  kR14,
  kR15
};
inline constexpr std::array<Register, 6> kCalleeSaved = {kRbx, kRbp, kR12, kR13, kR14, kR15};
inline constexpr std::array<Register, 9> kCallerSaved = {kRax, kRcx, kRdx, kRsi, kRdi, kR8, kR9, kR10, kR11};
inline constexpr std::array<Register, 6> kArguments = {kRdi, kRsi, kRdx, kRcx, kR8, kR9};

// Memory that outlives a connection. Where it has no cell, it holds what the image does. Any other
// memory is the handler's own, and is uninitialised where it has no cell.
inline bool is_inherited(uintptr_t address) {
  return address < kMadeUp && !Universe::current().is_new_stack(address);
}

struct Cell : Span {
  enum Mark : uint8_t {
    kBlob = 1,          // Any length. The value stands for every element, and its number is 0 or unknown.
    kMaybeInitial = 2,  // On some path it has not been written.
    kSoft = 4,          // Written only by a write of unknown extent, which may well have ended before it.
    kPushed = 8,
    kReturnAddress = 16,
    kNoNul = 32,  // A blob of one repeated byte, which is not zero.
  };

  Value value;
  uint8_t marks = 0;

  static Cell blob(Span span, const Value& value, unsigned marks = 0);

  bool is(Mark mark) const { return (marks & mark) != 0; }
  bool operator==(const Cell& other) const {
    return begin == other.begin && end == other.end && marks == other.marks && value == other.value;
  }
  Cell part(Span span) const;
  // The cell's bytes as one number or pointer. There are at most eight.
  Value scalar() const;
};

// A buffer in inherited memory that is being filled from its first byte on, to an unknown length.
struct Fill : Span {
  bool has_capacity = false;  // A call was told that the buffer reaches to `end`.
  uint8_t element_size = 0;   // Of the program's own stores. 0 if a call fills it.
  bool terminated = false;    // What was put there ends in a NUL.
  uint32_t last_stored = 0;   // The id of a byte that a test may yet show to be that NUL.
};

// Memory that a call wrote if its result, the value numbered `id`, was at least `needed`.
struct Promise {
  uint32_t id;
  int32_t needed;
  Span span;
  bool presumed;  // It counts as written until the program finds that the call failed.
};

// What the processor's flags were last set from.
struct Comparison {
  enum Kind : uint8_t { kUnknown, kSubtraction, kResult } kind = kUnknown;  // kResult: only ZF and SF.
  Value left, right;
};

// The last addition, so that a test of an operand that comes after it can still narrow the sum.
struct Sum {
  uint32_t id = 0;
  uint32_t operand_id = 0;
  Value other_operand;
};

// How far the process is from being a server that goes on to its next client.
enum class Phase : uint8_t { kServing, kForkedChild, kListenerClosed, kSignalHandler };

constexpr uint32_t kAcceptedId = 1;  // Of accept's result.

struct State {
  uintptr_t pc = 0;
  uint32_t frame = 0;
  uint32_t node = 0;       // See partings.h.
  uint8_t old_errors = 0;  // Those of errno and h_errno that are inherited, on any path.
  Phase phase = Phase::kServing;
  bool lookup_is_stale = false;  // Another handler may have run since the last gethostbyname.
  bool accept_failed = false;    // On every path that leads here.
  bool is_unwinding = false;
  // An inherited block that a destructor has freed. That happens only if the exception is then caught.
  uintptr_t freed_in_unwinding = 0;
  uint64_t buffers_begun = 0;  // A hash. Paths that have filled different buffers are kept apart.
  std::optional<int64_t> likely_bound;
  std::array<Value, 16> registers;
  Comparison flags;
  Sum sum;
  Vector<Cell> cells;  // Sorted and disjoint.
  Vector<Fill> fills;
  Vector<Promise> promises;

  uintptr_t stack_pointer() const { return registers[kRsp].exact().value_or(0); }

  // The first cell that ends after `address`.
  Vector<Cell>::iterator cell_from(uintptr_t address);
  Cell* cell_at(uintptr_t address);
  bool is_written(uintptr_t address);
  void put(const Cell& cell);
  void note(uintptr_t deed) { put({{deed, deed + 8}, Value::number(1)}); }
  void erase(Span span);
  // Splits cells so that none lies partly in `span`, and returns those inside.
  std::span<Cell> isolate(Span span);
  void set_written(Span span, bool written);
  void toggle_buffer(uintptr_t begin);

  // Replaces every copy of a value by what a test has shown it to be.
  void narrow(const Value& value);

  // Makes this state cover `other` too, and says whether that changed it.
  bool absorb(const State& other, bool widens);
};

}  // namespace coshim::analysis
