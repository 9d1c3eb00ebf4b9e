// state.h: the registers and memory at one point of a handler, as far as they differ from the image.
#pragma once

#include "shim/analysis/image/report.h"
#include "shim/analysis/values/facts.h"

namespace coshim::analysis {

// Bytes that this connection has written on every path.
struct Cell : Span {
  enum Kind : uint8_t { kValue, kZeros, kData };  // A value has at most eight bytes.

  Kind kind = kData;
  Value value = {};

  bool is_unset() const { return kind == kValue && value.is_unset(); }
  std::optional<uint8_t> byte_at(uintptr_t address) const;
  Cell part(Span span) const;
};

// A position in a buffer, which need not be a constant.
struct Mark {
  enum Kind : uint8_t {
    kEnd,        // This connection has written everything from `start` up to here.
    kNul,        // The byte here is zero...
    kLatestNul,  // ...and so is this one, which was found or stored later.
  };

  uintptr_t start;
  Kind kind;
  uintptr_t limit;  // The position is no higher than this.
  Value position;
  uintptr_t writer = 0;  // Stands for the code that last moved it.

  std::pair<uintptr_t, Kind> key() const { return {start, kind}; }
};

// What the processor's flags were last set from.
struct Comparison {
  // kResult: only zero and sign are known. kEquality: only zero may be tested.
  enum Kind : uint8_t { kUnknown, kSubtraction, kResult, kEquality };

  Kind kind = kUnknown;
  Value left = Value::unset(kVectorFile);
  Value right = {};
};

struct Call {
  uintptr_t return_address;
  uintptr_t stack_pointer;  // After the return.
};

enum class Phase : uint8_t {
  kServing,
  kAcceptFailed,
  kAlone,  // No other handler runs on: the listener is closed.
  kSignalHandler,
};

// What a handler may have done, on any path.
enum History : uint8_t {
  kBeganOutputLine = 1,
  kBeganErrorLine = 2,
  kBeganLogLine = kBeganOutputLine | kBeganErrorLine,
  kReadSignalFlag = 4,  // Since accept...
  kLoggedAfterFlag = 8,
  kActsOnInput = 16,  // It has read no signal's flag since it got its client or read from it.
  kAwaitsRequest = 32,
  kLookedBeforeRequest = 64,
};

struct State {
  uintptr_t pc = 0;
  Phase phase = Phase::kServing;
  uint8_t history = 0;
  uint8_t forks = 0;           // Since it was last joined with other paths.
  uint32_t client_symbol = 0;  // Of accept's result, until the first join.
  Vector<Call> calls;

  // Above a width of 4 a register is zero, and above a smaller one it is unset.
  std::array<Value, kRegisterNames.size()> registers;
  Comparison flags;
  Facts facts;

  Vector<Cell> cells;  // Sorted and disjoint.
  Vector<Mark> marks;  // Sorted by key.
  // Of memory that outlives the connection, where no cell or mark says more:
  SpanSet dirty;  // What may differ from the image.
  SpanSet stale;  // What may hold something that an earlier connection left.

  // The first cell that ends after `address`.
  Vector<Cell>::iterator cell_from(uintptr_t address);
  const Cell* cell_at(uintptr_t address);
  // Splits cells so that none lies partly in `span`, and returns those inside.
  std::span<Cell> isolate(Span span);
  void put(const Cell& cell);
  // Drops all that is known of these bytes.
  void forget(Span span);
  Mark* find_mark(uintptr_t start, Mark::Kind kind);
  void put(const Mark& mark);

  // In how many buffers one of the two has written, or has a string, and the other not.
  int distance_to(const State& other) const;
  // Makes this state cover `other` too, and says whether that changed it.
  bool absorb(State other, bool closes_loop);
};

}  // namespace coshim::analysis
