#include "shim/analysis/values/arithmetic.h"

namespace coshim::analysis {
namespace {

// A number from 0 to `most` that is no greater than `limit`.
Value no_greater_than(Facts& facts, const Value& limit, Wide least, Wide most) {
  const Value result = facts.between(least, most);
  facts.assume_at_most(result, limit);
  return result;
}

Value multiply(Facts& facts, const Value& a, const Value& b) {
  if (a.is_constant() && b.is_constant())
    return static_cast<uint64_t>(a.constant) * static_cast<uint64_t>(b.constant);
  if (b.is_constant()) return a * sign_extend(b.constant, a.width);
  return a.is_constant() ? multiply(facts, b, a) : facts.anything(a.width);
}

Value shift(Facts& facts, Operator op, const Value& a, const Value& count) {
  if (!count.is_constant()) return facts.anything(a.width);
  const int by = static_cast<int>(count.constant & (a.width == 8 ? 63 : 31));
  if (op == Operator::kShiftLeft) return multiply(facts, a, Wide{1} << by);
  const Value number = facts.view(a, op == Operator::kShiftSigned ? Sign::kSigned : Sign::kUnsigned);
  const Wide least = facts.lowest(number);
  const Wide most = facts.highest(number);
  return least >= 0 ? no_greater_than(facts, number, least >> by, most >> by)
                    : facts.between(least >> by, most >> by);
}

Value combine_bits(Facts& facts, Operator op, const Value& a, const Value& b) {
  if (a.is_constant() && b.is_constant()) {
    return op == Operator::kAnd  ? a.constant & b.constant
           : op == Operator::kOr ? a.constant | b.constant
                                 : a.constant ^ b.constant;
  }
  if (a.is_constant()) return combine_bits(facts, op, b, a);
  const Value left = facts.view(a, Sign::kUnsigned);
  const Wide left_most = facts.highest(left);
  const Wide right_most = facts.highest(facts.view(b, Sign::kUnsigned));
  const auto all_bits = [](Wide most) {
    return (Wide{1} << std::bit_width(static_cast<uint64_t>(most))) - 1;
  };
  if (op != Operator::kAnd && b.is_constant() && (all_bits(left_most) & right_most) == 0) return left + b;
  if (op != Operator::kAnd) return facts.between(0, all_bits(left_most | right_most));
  if (b.is_constant() && (all_bits(left_most) & ~right_most) == 0) return left;
  return no_greater_than(facts, left, 0, std::min(left_most, right_most));
}

Value compute_sum(Facts& facts, Operator op, const Value& a, const Value& b) {
  if (op == Operator::kAdd || a.is_unset() || b.is_unset()) return a + b;
  if (op == Operator::kSubtract) return a - b;
  if (op == Operator::kMultiply) return multiply(facts, a, b);
  return op >= Operator::kShiftLeft ? shift(facts, op, a, b) : combine_bits(facts, op, a, b);
}

}  // namespace

Value compute(Facts& facts, Operator op, const Value& a, const Value& b) {
  return facts.storable(compute_sum(facts, op, a, b).truncated(a.width));
}

}  // namespace coshim::analysis
