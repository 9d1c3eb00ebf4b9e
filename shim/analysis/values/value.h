// value.h: the contents of a register or of a few bytes, as a constant plus multiples of unknown integers.
//
// The sum is exact, and the machine's bits are its low `width` bytes. So overflow needs care only where
// the bits are compared, extended or used as an address: see Facts::view.
#pragma once

#include <algorithm>

#include "shim/analysis/values/intervals.h"

namespace coshim::analysis {

struct Term {
  uint32_t symbol = 0;
  int32_t factor = 0;

  bool operator==(const Term&) const = default;
};

struct Value {
  enum Kind : uint8_t {
    kSum,
    kTooLong,  // A sum that does not fit in `slots`. It may be anything.
    kUnset,    // Not written by this connection. It may be copied, but not used. `constant` says where from.
  };

  Wide constant = 0;
  std::array<Term, 5> slots = {};  // Sorted by symbol.
  uint8_t count = 0;
  uint8_t width = 8;
  Kind kind = kSum;

  Value() = default;
  Value(Wide number) : constant(number) {}  // NOLINT(google-explicit-constructor): sums read best so.
  static Value of_symbol(uint32_t symbol);
  static Value unset(uintptr_t location);

  std::span<const Term> terms() const { return {slots.data(), count}; }
  bool is_unset() const { return kind == kUnset; }
  bool is_constant() const { return kind == kSum && count == 0; }
  bool is(Wide number) const { return is_constant() && constant == number; }
  int32_t factor_of(uint32_t symbol) const;
  // The low bytes.
  Value truncated(int new_width) const;

  bool operator==(const Value& other) const {
    return constant == other.constant && kind == other.kind && std::ranges::equal(terms(), other.terms());
  }
};

// a + factor * b, at the width of a.
Value add_multiple(const Value& a, const Value& b, int64_t factor);
inline Value operator+(const Value& a, const Value& b) { return add_multiple(a, b, 1); }
inline Value operator-(const Value& a, const Value& b) { return add_multiple(a, b, -1); }
inline Value operator*(const Value& a, int64_t factor) {
  return add_multiple(Value().truncated(a.width), a, factor);
}

}  // namespace coshim::analysis
