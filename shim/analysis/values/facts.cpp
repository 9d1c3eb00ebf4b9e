#include "shim/analysis/values/facts.h"

#include <memory>
#include <numeric>
#include <utility>

namespace coshim::analysis {
namespace {

constexpr size_t kMostInequalities = 64;

Wide least_of(int width, Sign sign) { return sign == Sign::kSigned ? min_of(width) : 0; }

}  // namespace

// A set is never changed or freed, so copies of a state share it.
void Facts::Symbol::assign(const Intervals& new_set) {
  Interval* copy = InArena<Interval>().allocate(new_set.size());
  std::uninitialized_copy(new_set.begin(), new_set.end(), copy);
  set = {copy, new_set.size()};
  lo = std::ranges::min_element(set, {}, &Interval::lo)->lo;
  hi = std::ranges::max_element(set, {}, &Interval::hi)->hi;
}

const Facts::Symbol& Facts::symbol(uint32_t number) const {
  return *std::ranges::lower_bound(symbols_, number, {}, &Symbol::number);
}

Facts::Symbol& Facts::symbol(uint32_t number) {
  return *std::ranges::lower_bound(symbols_, number, {}, &Symbol::number);
}

Value Facts::one_of(const Intervals& set) {
  if (set.size() == 1 && set[0].lo >= set[0].hi) return set[0].lo;
  symbols_.push_back({0, 0, 0, {}, symbols_.empty() ? 1 : symbols_.back().number + 1});
  symbols_.back().assign(set);
  return Value::of_symbol(symbols_.back().number);
}

Interval Facts::rough(const Value& value) const {
  if (value.kind != Value::kSum) return {-kInfinite, kInfinite};
  Interval bounds = {value.constant, value.constant};
  for (const auto& [number, factor] : value.terms()) {
    const Symbol& unknown = symbol(number);
    bounds.lo += factor * (factor > 0 ? unknown.lo : unknown.hi);
    bounds.hi += factor * (factor > 0 ? unknown.hi : unknown.lo);
  }
  return bounds;
}

// Cancels one term after another by subtracting inequalities.
Wide Facts::lowest(const Value& value, int depth, Wide enough) const {
  Wide best = rough(value).lo;
  ++effort;
  if (depth == 0 || value.count == 0) return best;
  for (const Value& inequality : inequalities_) {
    if (best >= enough) break;
    for (const auto& [number, factor] : inequality.terms()) {
      const int32_t ours = value.factor_of(number);
      if (ours == 0 || ours / factor <= 0 || ours % factor != 0) continue;
      const Value rest = add_multiple(value, inequality, -ours / factor);
      if (rest.count <= value.count + 1) best = std::max(best, lowest(rest, depth - 1, enough));
      break;
    }
  }
  return best;
}

Intervals Facts::set_of(const Value& value) const {
  if (value.count != 1) {
    Interval bounds = rough(value);
    uint32_t stride = 0;
    for (const Term& term : value.terms()) stride = std::gcd(stride, std::abs(term.factor));
    bounds.stride = std::max(stride, 1U);
    return {bounds};
  }
  const auto [number, factor] = value.slots[0];
  Intervals set;
  for (const Interval& part : symbol(number).set) {
    const Wide one = value.constant + factor * part.lo;
    const Wide other = value.constant + factor * part.hi;
    const uint64_t stride = uint64_t{part.stride} * std::abs(factor);
    set.push_back({std::min(one, other), std::max(one, other), stride > UINT32_MAX ? 1 : uint32_t(stride),
                   factor == 1 && value.constant == 0 ? part.handle : Handle::kNone});
  }
  if (factor < 0) std::ranges::reverse(set);
  return set;
}

Intervals Facts::possible(const Value& value) const {
  Intervals all = set_of(value);
  if (value.count == 0 || inequalities_.empty()) return all;
  const Wide least = lowest(value);
  const Wide most = highest(value);
  Intervals set;
  for (const Interval& part : all) {
    if (const Interval rest = part.clipped(least, most); !rest.empty()) set.push_back(rest);
  }
  return std::move(set.empty() ? all : set);
}

Value Facts::simplified(Value value) const {
  for (int i = value.count; i-- > 0;) {
    const auto [number, factor] = value.slots[i];
    const Symbol& unknown = symbol(number);
    if (unknown.lo == unknown.hi && unknown.set[0].handle == Handle::kNone)
      value = add_multiple(value, Value::of_symbol(number) - unknown.lo, -factor);
  }
  return value;
}

// The sum with the same bits that lies between `least` and one modulus above it, if there surely is one.
std::optional<Value> Facts::fitted(const Value& value, Wide least) const {
  if (value.kind != Value::kSum) return std::nullopt;
  const int bits = 8 * value.width;
  Interval bounds = rough(value);
  if ((bounds.lo - least) >> bits != (bounds.hi - least) >> bits) bounds = {lowest(value), highest(value)};
  const Wide turns = (bounds.lo - least) >> bits;
  if (turns != (bounds.hi - least) >> bits) return std::nullopt;
  Value result = value - turns * modulus(value.width);
  result.width = 8;
  return result;
}

Value Facts::view(const Value& value, Sign sign) {
  if (value.is_unset()) return value.truncated(8);
  const Wide least = least_of(value.width, sign);
  const Wide size = modulus(value.width);
  if (const auto same = fitted(value, least)) return *same;
  Intervals set;
  for (const Interval& part : set_of(value)) {
    if (part.hi - part.lo >= size) return between(least, least + size - 1);
    const Wide shift = floor_divide(part.lo - least, size) * size;
    const Interval moved = {part.lo - shift, part.hi - shift, part.stride, part.handle};
    set.push_back(moved.clipped(least, least + size - 1));
    if (const Interval rest = moved.clipped(least + size, kInfinite); !rest.empty())
      set.push_back({rest.lo - size, rest.hi - size, rest.stride});
  }
  return one_of(unite({}, set));
}

Value Facts::storable(const Value& value) {
  if (value.is_unset() || value.is_constant()) return value.truncated(value.width);
  const auto is_narrow = [&](Wide lo, Wide hi) {
    return hi - lo < modulus(value.width) && lo >= -modulus(value.width) && hi < 2 * modulus(value.width);
  };
  const Interval bounds = rough(value);
  if (is_narrow(bounds.lo, bounds.hi) || is_narrow(lowest(value), highest(value))) return value;
  return view(value, Sign::kSigned).truncated(value.width);
}

// `value` has one term.
bool Facts::restrict_to(const Value& value, const Intervals& allowed) {
  const auto [number, factor] = value.slots[0];
  Symbol& unknown = symbol(number);
  Intervals set;
  for (const Interval& part : unknown.set) {
    for (const Interval& range : allowed) {
      const Wide first = (factor > 0 ? range.lo : range.hi) - value.constant;
      const Wide last = (factor > 0 ? range.hi : range.lo) - value.constant;
      const Interval rest = part.clipped(-floor_divide(-first, factor), floor_divide(last, factor));
      if (!rest.empty()) set.push_back(rest);
    }
  }
  if (set.empty()) return false;
  std::ranges::sort(set, {}, &Interval::lo);
  unknown.assign(set);
  return true;
}

// Assumes that the value's bits are those of a number from lo to hi.
bool Facts::restrict_bits(const Value& value, Wide lo, Wide hi) {
  if (lo > hi) return false;
  const Wide size = modulus(value.width);
  const Interval bounds = rough(value);
  if (bounds.hi - bounds.lo > 2 * size || hi - lo + 1 >= size) return true;
  Intervals allowed;
  for (Wide shift = -floor_divide(hi - bounds.lo, size) * size; lo + shift <= bounds.hi; shift += size)
    allowed.push_back({lo + shift, hi + shift});
  if (allowed.empty()) return false;
  if (value.count == 1) return restrict_to(value, allowed);
  return assume_at_most(allowed.front().lo, value) && assume_at_most(value, allowed.back().hi);
}

// Narrows the set of each unknown to what the others leave possible.
bool Facts::tighten(const Value& inequality) {
  return std::ranges::all_of(inequality.terms(), [&](const Term& term) {
    const Value own = Value::of_symbol(term.symbol) * term.factor;
    const Wide least = -rough(inequality - own).hi;
    return rough(own).lo >= least || restrict_to(own, {{least, kInfinite}});
  });
}

void Facts::add_inequality(const Value& slack) {
  const auto same = std::ranges::find_if(
      inequalities_, [&](const Value& old) { return std::ranges::equal(old.terms(), slack.terms()); });
  if (same != inequalities_.end()) {
    same->constant = std::min(same->constant, slack.constant);
  } else if (inequalities_.size() < kMostInequalities && slack.kind == Value::kSum) {
    inequalities_.push_back(slack);
  }
}

bool Facts::assume_at_most(const Value& a, const Value& b) {
  const Value slack = simplified(b - a);
  if (slack.kind != Value::kSum) return true;
  if (rough(slack).lo >= 0) return true;
  if (proves_at_most(slack, -1) || !tighten(slack)) return false;
  if (!std::ranges::all_of(inequalities_, [&](const Value& other) { return tighten(other); })) return false;
  if (slack.count > 1) add_inequality(slack);
  return true;
}

// As assume_at_most, for a test that may be what ends a loop.
bool Facts::assume_bound(const Value& a, const Value& b) {
  const Value slack = b - a;
  for (const auto& [number, factor] : slack.terms()) {
    const Value rest = add_multiple(slack, Value::of_symbol(number), -factor);
    if (factor < 0) symbol(number).suggest(rough(rest).hi / -factor);
  }
  return assume_at_most(a, b);
}

bool Facts::assume_unequal(const Value& a, const Value& b) {
  const Value difference = simplified(a - b);
  if (difference.count == 1) {
    const auto [number, factor] = difference.slots[0];
    symbol(number).suggest(-difference.constant / factor);
  }
  if (difference.count > 1 && proves_at_most(a, b)) return assume_bound(a + 1, b);
  if (difference.count > 1 && proves_at_most(b, a)) return assume_bound(b + 1, a);
  return difference.count > 1 || restrict_bits(difference, 1, modulus(a.width) - 1);
}

bool Facts::assume_order(const Value& a, Relation relation, const Value& b, Sign sign) {
  const Wide least = least_of(a.width, sign);
  const Interval whole = {least, least + modulus(a.width) - 1};
  const int gap = relation == Relation::kLess;
  auto left = fitted(a, least);
  auto right = fitted(b, least);
  if (!left || !right) {
    if (!restrict_bits(a, whole.lo, (right ? rough(*right).clipped(least, whole.hi) : whole).hi - gap) ||
        !restrict_bits(b, (left ? rough(*left).clipped(least, whole.hi) : whole).lo + gap, whole.hi))
      return false;
    left = fitted(a, least);
    right = fitted(b, least);
  }
  return !left || !right || assume_bound(*left + gap, *right);
}

bool Facts::assume(const Value& a, Relation relation, const Value& b, Sign sign) {
  const bool can_hold = relation == Relation::kEqual     ? restrict_bits(simplified(a - b), 0, 0)
                        : relation == Relation::kUnequal ? assume_unequal(a, b)
                                                         : assume_order(a, relation, b, sign);
  if (!can_hold) return false;
  for (const Condition& condition : std::exchange(conditions_, {})) {
    if (includes(set_of(condition.byte), {{0, 0}})) {
      conditions_.push_back(condition);
    } else if (!assume_bound(condition.lesser + 1, condition.greater)) {
      return false;
    }
  }
  return true;
}

void Facts::note_less_unless_zero(const Value& a, const Value& b, const Value& byte) {
  conditions_.push_back({byte, a, b});
}

}  // namespace coshim::analysis
