// value.h: what the analysis knows of a register or of a few bytes of memory.
//
// A value is a number in an interval, or a pointer (one of a set of bases, plus an offset in an interval),
// or may be either. Calls are followed one by one, so stack addresses are as concrete as those of globals.
// What exists only once a handler runs has a made-up address, in a region of its own.
#pragma once

#include <limits>

#include "shim/x86_64/analysis/image.h"

namespace coshim::analysis {

constexpr uintptr_t kMadeUp = uintptr_t{1} << 60;
constexpr uintptr_t region(uintptr_t number) { return kMadeUp + (number << 32) + (uintptr_t{1} << 31); }
constexpr uintptr_t region_of(uintptr_t address) {
  return address < kMadeUp ? 0 : region((address - kMadeUp) >> 32);
}

constexpr uintptr_t kRegisterFile = region(0);     // Names the registers, among addresses read and changed.
constexpr uintptr_t kVectorFile = region(1);       // The vector registers, 16 bytes each.
constexpr uintptr_t kException = region(2);        // Holds a pointer to what has been thrown.
constexpr uintptr_t kImports = region(3);          // Library functions, by number.
constexpr uintptr_t kOwnDescriptor = region(4);    // Any descriptor or FILE that the handler opened...
constexpr uintptr_t kLogDescriptor = region(5);    // ...unless it did so to append to a file.
constexpr uintptr_t kOpaque = region(6);           // Memory that a library made for this handler.
constexpr uintptr_t kLookupResult = region(7);     // What gethostbyname and its like return.
constexpr uintptr_t kFirstAllocation = region(8);  // One region for each place that allocates.

constexpr uintptr_t kBackEnd = kOwnDescriptor + (1 << 20);  // Any socket that the handler made.

// What a handler may have done so far. Each is a cell, which is there if it is on any path.
constexpr uintptr_t kHasReadInput = kException + 16;
constexpr uintptr_t kHasUsedBackEnd = kException + 24;  // It has had an answer, or hung up.
constexpr uintptr_t kTemporaryName = kException + 32;   // Points to what mkstemp was given.
constexpr uintptr_t kHoldsOldError = kException + 40;   // It has made something of an inherited errno.
constexpr uintptr_t kHasOpenLine = kException + 48;     // It has appended part of a line to a file.
constexpr uintptr_t kHasReadFile = kException + 56;
constexpr uintptr_t kHasFileStatus = kException + 64;  // It has asked about a file that it has yet to open...
constexpr uintptr_t kHasOldStatus = kException + 72;   // ...and may have waited since.

constexpr bool is_descriptor(uintptr_t base) {
  return region_of(base) == kOwnDescriptor || region_of(base) == kLogDescriptor;
}

constexpr bool is_library_memory(uintptr_t base) {
  return region_of(base) >= kImports && region_of(base) < kFirstAllocation;
}

constexpr int64_t kFar = 1 << 30;  // An offset or length with no known bound.
constexpr int64_t max_of(int width) { return std::numeric_limits<int64_t>::max() >> (64 - 8 * width); }
constexpr int64_t min_of(int width) { return -max_of(width) - 1; }
constexpr int64_t sign_extend(uint64_t bits, int width) {
  return static_cast<int64_t>(bits << (64 - 8 * width)) >> (64 - 8 * width);
}

struct Value {
  enum Trait : uint32_t {
    kFromData = 1,          // Depends on input, unlike a loop counter or a length.
    kUnsure = 2,            // A write of unknown length may have reached it, so it decides no branch.
    kFromDescriptor = 4,    // A multiple of the number of one of the handler's descriptors.
    kMaybeInherited = 8,    // May be the number of a descriptor opened before the loop...
    kMaybeListener = 16,    // ...or be computed from the listener's.
    kReceived = 32,         // Bytes just as a peer sent them, or their count.
    kZeroExtended = 128,    // Its id is that of its low four bytes.
    kDirtyAbove = 64,       // The register's bytes above `width` are unknown, rather than zero.
    kFromBackEnd = 1 << 8,  // With kReceived: from a back end, and surely not from the client.
    // The rest are for error_numbers.h.
    kOldError = 1 << 9,     // May be an errno that the connection before left...
    kSurelyOld = 1 << 10,   // ...even if the last call turns out to have failed...
    kUnprompted = 1 << 11,  // ...and no call has so much as fallen short.
    kFailsBelowZero = 1 << 12,
    kFailsWithZero = 1 << 13,
    kFailsUnlessZero = 1 << 14,
    kEndLooksAlike = 1 << 15,  // The end of input gives the same result as a failure.
    kIsLookup = 1 << 16,       // Its failure sets h_errno too.
  };
  static constexpr unsigned kOfResults =
      kFailsBelowZero | kFailsWithZero | kFailsUnlessZero | kEndLooksAlike | kIsLookup;

  int64_t lo = 1, hi = 0;       // The number, signed at `width`. None if lo > hi.
  int32_t first = 0, last = 0;  // The pointer's offset.
  uint32_t id = 0;              // If not 0, shared only by copies, so that a test of one narrows all.
  uint32_t origins = 0;         // Inherited registers that this may be a so far unused copy of.
  uint16_t targets = 0;         // The pointer's bases, as numbered by Universe. None if 0.
  uint16_t stride = 0;          // Between the possible offsets, or else numbers. 0 if there is one.
  uint8_t width = 8;
  uint32_t traits : 24 = 0;

  static Value between(int64_t lo, int64_t hi, int width = 8);
  static Value number(int64_t n, int width = 8) { return between(n, n, width); }
  static Value data(int width = 8) { return between(min_of(width), max_of(width), width).with(kFromData); }
  static Value pointer(uintptr_t base);
  static Value opaque();
  // A pointer if the bits are an address, or else a number.
  static Value of(uint64_t bits, int width = 8);

  bool has_number() const { return lo <= hi; }
  bool is_nothing() const { return !has_number() && targets == 0; }
  bool has(Trait trait) const { return (traits & trait) != 0; }
  bool is_zero() const { return lo == 0 && hi == 0 && targets == 0; }
  bool may_be_zero() const { return (lo <= 0 && hi >= 0) || has(kUnsure); }
  bool may_point_to(uintptr_t region) const;
  std::span<const uintptr_t> bases() const;
  std::optional<int64_t> exact() const;

  Value with(unsigned more_traits) const;
  Value pointer_part() const;
  // The same bases, at this offset or any later one.
  Value onwards() const;
  // The low bytes, or the value zero-extended.
  Value resized(int new_width) const;
  // The same number at a new width, and with nothing unknown above it.
  Value sign_extended(int new_width) const;

  bool operator==(const Value&) const = default;
};

Value join(const Value& a, const Value& b);
// A join that gives up growing bounds, after trying `likely_bound`, so that loops settle.
Value widen(const Value& old, const Value& next, std::optional<int64_t> likely_bound);
inline Value unnamed(Value value) {
  value.id = 0;
  return value;
}

// Some unknown rearrangement of the bytes of both.
Value scramble(const Value& a, const Value& b, int width);

// The tables behind values. There is one at a time.
class Universe {
 public:
  Universe(Image& image, uintptr_t stack_pointer);
  static Universe& current() { return *current_; }

  uint32_t new_id() { return ++last_id_; }
  uint16_t intern(Vector<uintptr_t> bases);
  uint16_t intern_one(uintptr_t base);
  std::span<const uintptr_t> bases(uint16_t targets) const { return sets_[targets]; }
  bool overflowed() const { return overflowed_; }

  // The stack below accept's caller, which holds nothing that is inherited.
  bool is_new_stack(uintptr_t address) const { return new_stack_.contains(address); }
  bool is_address(uintptr_t bits) const;

  // An allocation's region stands for several blocks once it has been allocated twice without a free.
  void mark_repeated(uintptr_t address) { repeated_.insert(region_of(address)); }
  bool is_repeated(uintptr_t address) const {
    const uintptr_t home = region_of(address);
    return home >= kOwnDescriptor && (home < kFirstAllocation || repeated_.contains(home));
  }

 private:
  static inline Universe* current_ = nullptr;
  Image& image_;
  Span new_stack_;
  uint32_t last_id_ = 1;
  bool overflowed_ = false;
  Vector<Vector<uintptr_t>> sets_;
  Map<Vector<uintptr_t>, uint16_t> numbers_;
  Set<uintptr_t> repeated_;
  std::array<std::pair<uintptr_t, uint16_t>, 2039> recent_{};  // Sets of one base, hashed by it.
};

// These run several times for each instruction.

inline std::span<const uintptr_t> Value::bases() const { return Universe::current().bases(targets); }

inline std::optional<int64_t> Value::exact() const {
  if (targets == 0) return lo == hi ? std::optional(lo) : std::nullopt;
  if (has_number() || first != last || first <= -kFar || first >= kFar || bases().size() != 1) return {};
  if (Universe::current().is_repeated(bases()[0])) return std::nullopt;
  return bases()[0] + first;
}

inline Value Value::with(unsigned more_traits) const {
  Value value = *this;
  value.traits |= more_traits;
  return value;
}

inline Value Value::between(int64_t lo, int64_t hi, int width) {
  return {.lo = lo, .hi = hi, .stride = lo != hi, .width = static_cast<uint8_t>(width)};
}

inline Value Value::pointer_part() const {
  return targets == 0 ? Value{} : Value{.first = first, .last = last, .targets = targets, .stride = stride};
}

}  // namespace coshim::analysis
