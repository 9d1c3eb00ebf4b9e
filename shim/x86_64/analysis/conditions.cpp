#include "shim/x86_64/analysis/conditions.h"

#include "shim/x86_64/analysis/error_numbers.h"

namespace coshim::analysis {
namespace {

using Wide = __int128;

enum class Relation : uint8_t { kAny, kEqual, kUnequal, kLess, kAtMost };

struct Test {
  Relation relation = Relation::kAny;
  bool is_unsigned = false;
  bool swapped = false;
};

Test test_for(const Comparison& flags, unsigned condition) {
  enum : uint8_t { kBelow = 2, kZero = 4, kBelowOrEqual = 6, kSign = 8, kLess = 12, kLessOrEqual = 14 };
  const bool negated = (condition & 1) != 0;
  unsigned kind = condition & ~1U;
  if (flags.kind == Comparison::kUnknown) return {};
  if (kind == kZero) return {negated ? Relation::kUnequal : Relation::kEqual};
  if (kind == kSign && flags.right.is_zero()) {
    kind = kLess;
  } else if (flags.kind == Comparison::kResult) {
    return {};
  }
  const bool strict = kind == kBelow || kind == kLess;
  if (!strict && kind != kBelowOrEqual && kind != kLessOrEqual) return {};
  return {strict != negated ? Relation::kLess : Relation::kAtMost, kind < kSign, negated};
}

struct Interval {
  Wide lo = 1, hi = 0;

  bool empty() const { return lo > hi; }
  void include(Interval other) {
    if (!other.empty()) *this = empty() ? other : Interval{std::min(lo, other.lo), std::max(hi, other.hi)};
  }
};

// Narrows both to the values for which `a relation b` can hold.
bool constrain(Relation relation, Interval& a, Interval& b) {
  if (a.empty() || b.empty()) return false;
  if (relation == Relation::kEqual) {
    a = b = {std::max(a.lo, b.lo), std::min(a.hi, b.hi)};
  } else if (relation == Relation::kUnequal) {
    const auto exclude = [](Interval& from, Interval point) {
      if (point.lo == point.hi) from = {from.lo + (from.lo == point.lo), from.hi - (from.hi == point.lo)};
    };
    exclude(a, b);
    exclude(b, a);
  } else {
    a.hi = std::min(a.hi, b.hi - (relation == Relation::kLess));
    b.lo = std::max(b.lo, a.lo + (relation == Relation::kLess));
  }
  return !a.empty() && !b.empty();
}

// Keeps the bounds on multiples of the stride.
Interval aligned(Interval narrowed, Wide old_lo, int stride) {
  if (stride <= 1 || narrowed.empty()) return narrowed;
  return {narrowed.lo + (stride - (narrowed.lo - old_lo) % stride) % stride,
          narrowed.hi - (narrowed.hi - old_lo) % stride};
}

// A value is compared in three pieces: its negative numbers, its other numbers and its pointers.
constexpr Wide kWrap = Wide{1} << 64;
using Pieces = std::array<Interval, 3>;

Pieces pieces_of(const Value& value, bool is_unsigned) {
  const Wide shift = is_unsigned ? kWrap : 0;
  Pieces pieces;
  if (value.has_number()) {
    pieces[0] = {value.lo + shift, std::min<int64_t>(value.hi, -1) + shift};
    pieces[1] = {std::max<int64_t>(value.lo, 0), value.hi};
  }
  if (value.targets != 0) pieces[2] = {3, max_of(value.width) - 1};  // As low as a descriptor.
  return pieces;
}

void rebuild(Value& value, const Pieces& pieces, bool is_unsigned) {
  const Wide shift = is_unsigned ? kWrap : 0;
  Interval number = pieces[1];
  number.include({pieces[0].lo - shift, pieces[0].hi - shift});
  if (value.targets == 0) number = aligned(number, value.lo, value.stride);
  value.lo = number.empty() ? 1 : number.lo;
  value.hi = number.empty() ? 0 : number.hi;
  if (pieces[2].empty()) {
    value.stride = value.lo == value.hi ? 0 : value.targets != 0 ? 1 : value.stride;
    value.targets = value.first = value.last = 0;
  }
}

bool constrain_offsets(Relation relation, Value& a, Value& b) {
  const auto addresses = [](const Value& value) {
    const Wide base = value.bases()[0];
    return Interval{value.first == -kFar ? -kWrap : base + value.first,
                    value.last == kFar ? kWrap : base + value.last};
  };
  Interval left = addresses(a);
  Interval right = addresses(b);
  if (!constrain(relation, left, right)) return false;
  for (auto [value, range] : {std::pair(&a, left), std::pair(&b, right)}) {
    const Wide base = value->bases()[0];
    if (value->first > -kFar) range = aligned(range, base + value->first, value->stride);
    if (range.empty()) return false;
    value->first = std::clamp<Wide>(range.lo - base, -kFar, kFar);
    value->last = std::clamp<Wide>(range.hi - base, -kFar, kFar);
  }
  return true;
}

// Tells apart the places that `value` may point to, as std::string does to know whether its text is short.
bool constrain_choice(Relation relation, Value& value, uintptr_t address) {
  const auto is_it = [&](uintptr_t base) { return base + value.first == address; };
  Vector<uintptr_t> bases;
  for (const uintptr_t base : value.bases()) {
    if (is_it(base) == (relation == Relation::kEqual)) bases.push_back(base);
  }
  if (bases.size() == value.bases().size() || (bases.empty() && value.has_number())) return true;
  if (bases.empty()) return false;
  value.targets = Universe::current().intern(std::move(bases));
  return true;
}

bool constrain_pointers(Relation relation, Value& a, Value& b) {
  if (relation == Relation::kEqual || relation == Relation::kUnequal) {
    for (const auto& [one, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
      const auto address = other->exact();
      const bool is_choice =
          one->first == one->last && one->bases().size() > 1 && !one->may_point_to(kImports);
      if (address && is_choice && Span{0, kMadeUp}.contains(*address))
        return constrain_choice(relation, *one, *address);
    }
  }
  if (a.has_number() || b.has_number()) return true;
  const bool may_meet =
      std::ranges::any_of(a.bases(), [&](uintptr_t base) { return b.may_point_to(region_of(base)); });
  if (!may_meet) return relation != Relation::kEqual || a.may_point_to(kImports) || b.may_point_to(kImports);
  if (a.bases().size() != 1 || b.bases().size() != 1 || Universe::current().is_repeated(a.bases()[0]))
    return true;
  return constrain_offsets(relation, a, b);
}

bool constrain(Test test, Value& a, Value& b) {
  if (test.relation == Relation::kAny || a.is_nothing() || b.is_nothing()) return true;
  if (a.id != 0 && a.id == b.id && a.traits == b.traits)
    return test.relation == Relation::kEqual || test.relation == Relation::kAtMost;
  if (a.targets != 0 && b.targets != 0) return constrain_pointers(test.relation, a, b);
  Pieces left;
  Pieces right;
  const Pieces old_left = pieces_of(a, test.is_unsigned);
  const Pieces old_right = pieces_of(b, test.is_unsigned);
  for (size_t i = 0; i < left.size(); ++i) {
    for (size_t j = 0; j < right.size(); ++j) {
      Interval x = old_left[i];
      Interval y = old_right[j];
      if (!constrain(test.relation, x, y)) continue;
      left[i].include(x);
      right[j].include(y);
    }
  }
  rebuild(a, left, test.is_unsigned);
  rebuild(b, right, test.is_unsigned);
  return !a.is_nothing() && !b.is_nothing();
}

bool narrow_operands(Comparison& flags, unsigned condition) {
  const Test test = test_for(flags, condition);
  Value& a = test.swapped ? flags.right : flags.left;
  Value& b = test.swapped ? flags.left : flags.right;
  if (!a.has(Value::kUnsure) && !b.has(Value::kUnsure)) return constrain(test, a, b);

  // A doubtful value is believed where it can be, except by the range check before a jump table.
  const Comparison before = flags;
  const bool guards_table = test.is_unsigned && a.width == 4 && flags.right.exact();
  if (!guards_table && constrain(test, a, b)) return true;
  flags = before;
  for (Value* value : {&a, &b}) {
    if (!value->has(Value::kUnsure)) continue;
    value->lo = min_of(value->width);
    value->hi = max_of(value->width);
    if (value->targets == 0) value->stride = 1;
  }
  return constrain(test, a, b);
}

// Whether a test has sent a call's result down the path for failure. `was` is the result before the test.
// Programs treat the end of input and a short count in the same way, so those count too.
bool shows_failure(const Value& was, const Value& is, const Value& other, Relation relation) {
  if (is.has(Value::kFailsUnlessZero))
    return !is.may_be_zero() || (relation == Relation::kUnequal && other.is_zero());
  const bool may_have_failed =
      (is.has(Value::kFailsBelowZero) && is.lo < 0) || (is.has(Value::kFailsWithZero) && is.lo == 0);
  const bool is_short = other.exact() ? is.hi < was.hi && is.hi == was.hi - 1
                                      : relation == Relation::kUnequal || relation == Relation::kLess;
  return may_have_failed && is.targets == 0 && (is.hi <= 0 || is_short);
}

bool is_certain(const Value& failure) {
  if (failure.has(Value::kEndLooksAlike)) return false;
  return failure.has(Value::kFailsUnlessZero) || failure.hi < 0 ||
         (failure.has(Value::kFailsWithZero) && failure.is_zero());
}

void look_for_failure(State& state, const Comparison& before, unsigned condition) {
  const Test test = test_for(before, condition);
  const Relation reversed = test.relation == Relation::kLess ? Relation::kAny : test.relation;
  const Comparison& after = state.flags;
  if (shows_failure(before.left, after.left, before.right, test.swapped ? reversed : test.relation))
    note_failure(state, after.left, is_certain(after.left));
  if (shows_failure(before.right, after.right, before.left, test.swapped ? test.relation : reversed))
    note_failure(state, after.right, is_certain(after.right));
}

}  // namespace

bool can_hold(const Comparison& flags, unsigned condition) {
  Comparison copy = flags;
  return narrow_operands(copy, condition);
}

void assume(State& state, unsigned condition) {
  const Comparison before = state.flags;
  Comparison after = before;
  if (before.kind == Comparison::kUnknown || !narrow_operands(after, condition)) return;
  state.flags = after;
  if (((before.left.traits | before.right.traits) & Value::kOfResults) != 0)
    look_for_failure(state, before, condition);
  if (after.left != before.left) state.narrow(after.left);
  if (after.right != before.right) state.narrow(after.right);
  if (before.left.has(Value::kFromData)) return;
  const auto bound = before.right.exact() ? before.right.exact() : before.left.exact();
  if (bound.value_or(0) != 0) state.likely_bound = bound;
}

}  // namespace coshim::analysis
