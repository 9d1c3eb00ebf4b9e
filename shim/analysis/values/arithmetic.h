// arithmetic.h: integer operations on values. Both operands have the width of the result.
#pragma once

#include "shim/analysis/values/facts.h"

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

Value compute(Facts& facts, Operator op, const Value& a, const Value& b);

}  // namespace coshim::analysis
