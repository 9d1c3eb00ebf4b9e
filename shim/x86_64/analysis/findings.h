// findings.h: what has been learnt on all paths together.
#pragma once

#include "shim/x86_64/analysis/analysis.h"
#include "shim/x86_64/analysis/value.h"

namespace coshim::analysis {

// A use of what the previous connection left behind.
struct InheritedRead {
  enum Kind : uint8_t { kScalar, kText, kBytes };
  uintptr_t end = 0;
  Kind kind = kBytes;
};

// A write that starts at a known address and ends at an unknown one.
struct OpenWrite {
  uintptr_t limit = 0;
  uint8_t element_sizes = 0;  // The sizes themselves are the bits.
  bool only_terminates = true;
};

struct Findings {
  Map<uintptr_t, InheritedRead> reads;
  SpanSet written;
  Map<uintptr_t, OpenWrite> open_writes;
  Map<uintptr_t, uintptr_t> capacities;  // The ends of buffers, as told to read and its like.
  // Single places that a short fill would not have reached, each with the beginning of its buffer.
  Map<uintptr_t, uintptr_t> read_in_buffers;
  Set<uintptr_t> text_read_in_buffers;
  SpanSet stored_singly;
  SpanSet bytes_computed;  // Those of them that got one byte, and not a constant.

  // What differs when accept is next called: for certain, or only if an open write reached it.
  SpanSet changed;
  SpanSet softly_changed;

  // Saving and restoring a register does not use it. Bit i of Value::origins stands for origins[i],
  // which is a register or the stack slot that it was saved in.
  Vector<uintptr_t> origins;
  uint32_t used_origins = 0;
  Set<uintptr_t> restored_by_unwinding;
  Map<uintptr_t, uint32_t> copied_into;  // The origins that a location may hold at the next accept.

  SpanSet freed;
  SpanSet signal_reads;
  SpanSet signal_writes;
  SpanSet provoked_writes;  // Those of handlers for signals that serving a client raises.

  bool returns_to_accept = false;
  bool exits = false;
  bool hands_on = false;
  bool waits = false;  // For a peer, a child or the clock.

  // What a handler does that would go wrong if it, or another, ran a program that keeps state.
  const char* clash_with_programs = nullptr;

  void note_read(Span span, InheritedRead::Kind kind);
};

// The verdict in the making.
class Report {
 public:
  Report(Verdict& verdict, Image& image, const AcceptSite& site)
      : verdict(verdict), image_(image), site_(site) {}

  // Only the first obstacle is kept.
  [[gnu::format(printf, 2, 3)]] void object(const char* format, ...);
  // "the variable 'x'", or the best that can be said, followed by `predicate`.
  void object_to(uintptr_t location, const char* predicate);
  // The same for code: "the code at server+0x1234".
  void object_to_code(uintptr_t pc, const char* predicate);
  bool has_obstacle() const { return verdict.reason[0] != '\0'; }

  Verdict& verdict;

 private:
  const char* file_name(const code::Module& module);

  Image& image_;
  const AcceptSite& site_;
};

}  // namespace coshim::analysis
