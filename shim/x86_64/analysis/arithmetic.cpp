#include "shim/x86_64/analysis/arithmetic.h"

#include <sys/select.h>

#include <numeric>

namespace coshim::analysis {
namespace {

using Wide = __int128;

Value anything(int width) { return Value::between(min_of(width), max_of(width), width); }

// Counters and lengths are taken not to overflow. Input, such as a hash, may.
Value fit(Wide lo, Wide hi, uint64_t stride, const Value& a, const Value& b) {
  const int width = a.width;
  const bool overflows = lo < min_of(width) || hi > max_of(width);
  const bool may_wrap =
      width < 4 || a.with(b.traits).has(Value::kFromData) || lo > max_of(width) || hi < min_of(width);
  if (overflows && may_wrap) return anything(width);
  Value value = Value::between(std::max<Wide>(lo, min_of(width)), std::min<Wide>(hi, max_of(width)), width);
  if (value.lo == lo && lo != hi && stride != 0 && stride <= UINT16_MAX) value.stride = stride;
  return value;
}

uint64_t number_stride(const Value& value) {
  return value.targets == 0 ? value.stride : value.lo != value.hi;
}

// `pointer` plus a number in [lo, hi].
Value moved(const Value& pointer, Wide lo, Wide hi, uint64_t stride) {
  Value value = pointer.pointer_part().sign_extended(pointer.width);
  if (lo == hi && (lo <= -kFar || lo >= kFar) && value.bases().size() == 1) {
    // Compilers reach one object from another by the distance between them.
    const uintptr_t base = value.bases()[0] + static_cast<uintptr_t>(lo);
    if (Universe::current().is_address(base)) {
      value.targets = Value::pointer(base).targets;
      return value;
    }
  }
  if (value.first > -kFar) value.first = std::clamp<Wide>(value.first + lo, -kFar, kFar);
  if (value.last < kFar) value.last = std::clamp<Wide>(value.last + hi, -kFar, kFar);
  value.stride = std::gcd<uint64_t>(value.stride, stride);
  if (value.first == -kFar)
    value.stride = std::gcd(std::gcd(kFar, value.stride), static_cast<int64_t>((pointer.first + lo) % kFar));
  return value;
}

Value anywhere_in(const Value& pointer) {
  return pointer.targets == 0 ? Value{} : moved(pointer, -2 * kFar, 2 * kFar, 1);
}

Value add(const Value& a, const Value& b) {
  Value sum;
  // Nothing lies at an offset from a null pointer.
  const bool is_from_null = a.targets != 0 && a.lo == 0 && a.hi == 0 && b.targets == 0 && b.lo > 0;
  if (a.has_number() && b.has_number() && !is_from_null) {
    sum = fit(Wide{a.lo} + b.lo, Wide{a.hi} + b.hi, std::gcd(number_stride(a), number_stride(b)), a, b);
  }
  if (a.targets != 0 && b.has_number()) sum = join(sum, moved(a, b.lo, b.hi, number_stride(b)));
  if (b.targets != 0 && a.has_number()) sum = join(sum, moved(b, a.lo, a.hi, number_stride(a)));
  return sum.is_nothing() ? join(anywhere_in(a), anywhere_in(b)) : sum;
}

Value distance(const Value& a, const Value& b) {
  Wide lo = max_of(8);
  Wide hi = min_of(8);
  for (const uintptr_t to : a.bases()) {
    for (const uintptr_t from : b.bases()) {
      const Wide apart = Wide{to} - from;
      if (apart <= -(1 << 20) || apart >= 1 << 20) continue;
      lo = std::min(lo, a.first == -kFar || b.last == kFar ? min_of(a.width) : apart + a.first - b.last);
      hi = std::max(hi, a.last == kFar || b.first == -kFar ? max_of(a.width) : apart + a.last - b.first);
    }
  }
  // Adding the distance between two objects to the second leads back into the first.
  if (lo > hi) return join(anything(a.width), anywhere_in(a));
  return Value::between(lo, hi, a.width);
}

Value subtract(const Value& a, const Value& b) {
  Value difference;
  if (a.has_number() && b.has_number()) {
    difference = fit(Wide{a.lo} - b.hi, Wide{a.hi} - b.lo, 1, a, b);
  }
  if (a.targets != 0 && b.targets != 0) return join(difference, distance(a, b));
  if (b.targets != 0) return anything(a.width);
  if (a.targets != 0) difference = join(difference, moved(a, -Wide{b.hi}, -Wide{b.lo}, b.lo != b.hi));
  return difference;
}

Value multiply(const Value& a, const Value& b) {
  const auto [lo, hi] =
      std::minmax({Wide{a.lo} * b.lo, Wide{a.lo} * b.hi, Wide{a.hi} * b.lo, Wide{a.hi} * b.hi});
  if (a.lo != a.hi && b.lo != b.hi && (lo < min_of(a.width) || hi > max_of(a.width)))
    return anything(a.width);
  // Large factors are how compilers divide and hash, and they do wrap.
  const bool scales = b.lo == b.hi && b.lo > 0 && b.lo <= UINT16_MAX;
  return fit(lo, hi, scales ? a.stride * b.lo : 1, a, scales ? b : b.with(Value::kFromData));
}

Value shift_right(const Value& a, const Value& count, bool is_signed) {
  const int bits = 8 * a.width;
  if (count.lo != count.hi) return a.lo >= 0 ? Value::between(0, a.hi, a.width) : anything(a.width);
  const int by = count.lo & (bits == 64 ? 63 : 31);
  if (is_signed || a.lo >= 0 || by == 0) return Value::between(a.lo >> by, a.hi >> by, a.width);
  return Value::between(0, max_of(a.width) >> (by - 1), a.width);
}

Value bitwise(Operator op, const Value& a, const Value& b) {
  const bool both_positive = a.lo >= 0 && b.lo >= 0;
  if (op != Operator::kAnd) {
    if (!both_positive) return anything(a.width);
    const int64_t all_bits = (uint64_t{1} << std::bit_width<uint64_t>(a.hi | b.hi)) - 1;
    return Value::between(op == Operator::kOr ? std::max(a.lo, b.lo) : 0, all_bits, a.width);
  }
  if (both_positive) return Value::between(0, std::min(a.hi, b.hi), a.width);
  if (a.lo >= 0 || b.lo >= 0) return Value::between(0, a.lo >= 0 ? a.hi : b.hi, a.width);
  return anything(a.width);
}

uint64_t compute_exactly(Operator op, uint64_t a, uint64_t b, int width) {
  const int by = b & (width == 8 ? 63 : 31);
  switch (op) {
    case Operator::kAdd:
      return a + b;
    case Operator::kSubtract:
      return a - b;
    case Operator::kMultiply:
      return a * b;
    case Operator::kAnd:
      return a & b;
    case Operator::kOr:
      return a | b;
    case Operator::kXor:
      return a ^ b;
    case Operator::kShiftLeft:
      return a << by;
    case Operator::kShiftRight:
      return (a & (~uint64_t{0} >> (64 - 8 * width))) >> by;
    case Operator::kShiftSigned:
      return sign_extend(a, width) >> by;
  }
  return 0;
}

// Descriptors take part in arithmetic to index an fd_set, so that is the range that they are given.
Value descriptor_as_number(const Value& value) {
  if (value.targets == 0 || !std::ranges::all_of(value.bases(), is_descriptor)) return value;
  const Value range = Value::between(0, FD_SETSIZE - 1, value.width);
  const bool is_wide = value.has_number() && (value.lo < -1 || value.hi >= FD_SETSIZE);
  return (is_wide ? anything(value.width) : range)
      .with(value.traits | Value::kFromDescriptor | Value::kUnsure);
}

Value compute_roughly(Operator op, Value a, Value b) {
  if (op == Operator::kAdd) return add(a, b);
  if (op == Operator::kSubtract) return subtract(a, b);
  const int width = a.width;
  if (a.targets != 0 || b.targets != 0) {
    if (op == Operator::kAnd && b.targets == 0 && b.hi < 0) return a;  // Aligns it.
    if (op == Operator::kOr || op == Operator::kXor) return scramble(anywhere_in(a), anywhere_in(b), width);
    if (a.targets != 0) a = anything(width);
    if (b.targets != 0) b = anything(width);
  }
  switch (op) {
    case Operator::kMultiply:
      return a.lo == a.hi ? multiply(b, a) : multiply(a, b);
    case Operator::kShiftLeft:
      if (b.lo != b.hi || b.lo < 0 || b.lo >= 8 * width - 1) return anything(width);
      return multiply(a, Value::number(int64_t{1} << b.lo, width));
    case Operator::kShiftRight:
    case Operator::kShiftSigned:
      return shift_right(a, b, op == Operator::kShiftSigned);
    default:
      return bitwise(op, a, b);
  }
}

}  // namespace

Value compute(Operator op, const Value& left, const Value& right) {
  if (left.is_nothing() || right.is_nothing()) return Value::data(left.width);
  const bool packs = op == Operator::kOr && left.width == 8;  // A descriptor and its neighbour in a struct.
  const Value a = packs ? left : descriptor_as_number(left);
  const Value b = packs ? right : descriptor_as_number(right);
  const auto x = a.exact();
  const auto y = b.exact();
  const bool moves_pointer = (op == Operator::kAdd && (a.targets != 0) != (b.targets != 0)) ||
                             (op == Operator::kSubtract && a.targets != 0 && b.targets == 0);
  Value result;
  // A pointer that moves a little keeps its base.
  if (x && y && !(moves_pointer && (a.targets != 0 ? *y : *x) / kFar == 0)) {
    result = Value::of(compute_exactly(op, *x, *y, a.width), a.width);
  } else {
    result = compute_roughly(op, a, b);
    // No object begins above a pointer into it.
    if (const auto address = result.exact(); address && result.first < 0)
      result = Value::of(*address, a.width);
  }
  unsigned traits = (a.traits | b.traits) &
                    ~(Value::kDirtyAbove | Value::kReceived | Value::kZeroExtended | Value::kOfResults);
  if (op != Operator::kAdd && op != Operator::kMultiply && op != Operator::kShiftLeft) {
    traits &= ~Value::kFromDescriptor;
  }
  if ((op == Operator::kAdd || op == Operator::kSubtract) && a.width >= 4)  // Counts add up.
    traits |= (a.traits | b.traits) & Value::kReceived;
  if (op == Operator::kAdd && y == 1 && a.has(Value::kFailsBelowZero))  // A short way to test for -1.
    traits |= Value::kFailsWithZero;
  result.traits = traits;
  result.id = result.origins = 0;
  return result;
}

}  // namespace coshim::analysis
