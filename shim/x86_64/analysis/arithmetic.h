// arithmetic.h: the machine's integer operations, on values. Both operands have the result's width.
#pragma once

#include "shim/x86_64/analysis/value.h"

namespace coshim::analysis {

enum class Operator : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kShiftSigned
};

Value compute(Operator op, const Value& a, const Value& b);

inline Value operator+(const Value& a, const Value& b) { return compute(Operator::kAdd, a, b); }
inline Value operator+(const Value& a, int64_t n) { return a + Value::number(n, a.width); }

}  // namespace coshim::analysis
