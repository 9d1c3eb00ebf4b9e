#include "shim/analysis/values/value_joiner.h"

namespace coshim::analysis {
namespace {

constexpr uint32_t kGrowthsBeforeWidening = 2;
constexpr uint32_t kGrowthsWithBufferEnds = 6;
constexpr uint32_t kGrowthsWithLikelyBounds = 12;

bool is_plain(const Value& value) { return value.count == 1 && value.slots[0].factor == 1; }

bool is_handle(const Facts& facts, const Value& value) {
  return is_plain(value) && std::ranges::any_of(facts.possible(value), [](const Interval& part) {
           return part.handle != Handle::kNone;
         });
}

// Keeps the sets of unknowns from growing past what the width can tell apart.
Value within_width(Facts& facts, const Value& value) {
  const Interval bounds = facts.rough(value);
  if (bounds.lo >= min_of(value.width) && bounds.hi < modulus(value.width)) return value;
  return facts.view(value, Sign::kSigned).truncated(value.width);
}

}  // namespace

void ValueJoiner::add(Value& place, const Value& theirs, Span buffer) {
  if (place.is_unset() || (place.is_constant() && buffer.begin == 0 && place == theirs)) return;
  if (theirs.is_unset()) {
    place = theirs.truncated(place.width);
    has_grown_ = true;
    return;
  }
  Pair pair = {ours_.simplified(place), theirs_.simplified(theirs), {}, &place, buffer};
  if (pair.ours != pair.theirs) {
    const Value exact = pair.ours;
    pair.ours = within_width(ours_, exact);
    has_grown_ |= !std::ranges::equal(exact.terms(), pair.ours.terms());
    pair.theirs = within_width(theirs_, pair.theirs);
  }
  pairs_.push_back(pair);
}

// Tries `base` plus a multiple of one unknown.
bool ValueJoiner::follows(Pair& pair, const Pair& base) {
  constexpr Wide kLargestElement = 16;
  const Value change = (pair.theirs - base.theirs) - (pair.ours - base.ours);
  for (const Pair& unknown : unknowns_) {
    const Value step = unknown.theirs - unknown.ours;
    if (step.count != change.count || step.kind != Value::kSum) continue;
    const Wide ratio =
        step.count != 0 ? change.slots[0].factor / step.slots[0].factor : change.constant / step.constant;
    const auto factor = static_cast<int64_t>(std::clamp(ratio, -kLargestElement, kLargestElement));
    if (step * factor != change) continue;
    const Value rest = add_multiple(pair.ours - base.ours, unknown.ours, -factor);
    pair.joint = add_multiple(rest + base.joint, unknown.joint, factor);
    if (pair.joint.kind != Value::kSum) continue;
    if (pair.joint != unknown.joint && (is_handle(ours_, pair.ours) || is_handle(theirs_, pair.theirs)))
      continue;
    if (std::ranges::all_of(rest.terms(), [&](const Term& term) { return kept_.contains(term.symbol); }))
      return true;
  }
  return false;
}

// The end of a buffer may be the sum of two, as when a read has added to a count.
bool ValueJoiner::follows_earlier_unknowns(Pair& pair) {
  return follows(pair, {}) ||
         (pair.buffer.begin != 0 &&
          std::ranges::any_of(unknowns_, [&](const Pair& base) { return follows(pair, base); }));
}

// Those of a sum say more than the sets of its terms.
void ValueJoiner::keep_bounds(const Pair& pair) {
  for (const int sign : {1, -1}) {
    const Wide ours = ours_.lowest(pair.ours * sign);
    const Wide theirs = theirs_.lowest(pair.theirs * sign);
    const Value slack = pair.joint * sign - std::min(ours, theirs);
    if ((!closes_loop_ || theirs >= ours) && joint_.lowest(slack, 1, 0) < 0) joint_.add_inequality(slack);
  }
}

Facts::Symbol ValueJoiner::joint_symbol(uint32_t number, const Pair& pair) {
  Facts::Symbol joint = {0, 0, 0, {}, number};
  if (is_plain(pair.ours)) joint.growths = ours_.symbol(pair.ours.slots[0].symbol).growths;
  Intervals set = is_plain(pair.ours) ? ours_.set_of(pair.ours) : ours_.possible(pair.ours);
  if (!includes(set, theirs_.set_of(pair.theirs))) {
    const Intervals next = theirs_.possible(pair.theirs);
    const bool grows = !includes(set, next);
    has_grown_ |= grows;
    if (grows && closes_loop_ && ++joint.growths > kGrowthsBeforeWidening) {
      const int width = pair.ours.width;
      Vector<Wide> stops = {-modulus(8) * 2,    min_of(width), -1, 0, max_of(width),
                            modulus(width) - 1, modulus(8) * 2};
      if (width == 8) stops.insert(stops.end(), {max_of(4), max_of(8) / 2});
      if (joint.growths <= kGrowthsWithBufferEnds) stops.push_back(pair.buffer.end);
      if (pair.theirs.count == 1 && joint.growths <= kGrowthsWithLikelyBounds) {
        const auto [source, factor] = pair.theirs.slots[0];
        const Wide bound = pair.theirs.constant + factor * theirs_.symbol(source).likely_bound;
        stops.insert(stops.end(), {bound - hull_of(unite(set, next)).stride, bound});
      }
      set = widen(set, next, stops);
    } else {
      set = unite(set, next);
    }
  }
  joint.assign(set);
  for (const auto& [facts, value] : {std::pair(&ours_, pair.ours), std::pair(&theirs_, pair.theirs)}) {
    if (is_plain(value) && !closes_loop_)
      joint.suggest(value.constant + facts->symbol(value.slots[0].symbol).likely_bound);
  }
  return joint;
}

// Keeps those inequalities of one side that the other proves too. Returns whether the joint values, with
// these, say all that this side did: each new unknown then only takes the place of an old one.
bool ValueJoiner::keep_inequalities(Value Pair::*side, Value Pair::*other_side) {
  const Facts& facts = side == &Pair::ours ? ours_ : theirs_;
  const Facts& other_facts = side == &Pair::ours ? theirs_ : ours_;
  bool is_all_kept = true;
  Map<uint32_t, std::pair<Value, Value>> meanings;  // Of each symbol: on the other side, and jointly.
  for (const uint32_t number : kept_) meanings[number] = {Value::of_symbol(number), Value::of_symbol(number)};
  for (const Pair& unknown : unknowns_) {
    const Value& old = unknown.*side;
    is_all_kept &= is_plain(old) && meanings
                                        .try_emplace(old.slots[0].symbol, unknown.*other_side - old.constant,
                                                     unknown.joint - old.constant)
                                        .second;
  }
  for (const Value& inequality : facts.inequalities_) {
    // Their differences would weaken one step at a time. find_inequalities looks for those that matter.
    if (side == &Pair::theirs && inequality.count == 2 &&
        inequality.slots[0].factor == -inequality.slots[1].factor)
      continue;
    Value other = inequality.constant;
    Value joint = inequality.constant;
    const bool has_meaning = std::ranges::all_of(inequality.terms(), [&](const Term& term) {
      const auto found = meanings.find(term.symbol);
      if (found == meanings.end()) return false;
      other = add_multiple(other, found->second.first, term.factor);
      joint = add_multiple(joint, found->second.second, term.factor);
      return true;
    });
    if (!has_meaning || !other_facts.proves_at_most(0, other)) {
      is_all_kept &= facts.rough(inequality).lo >= 0;
    } else if (joint_.rough(joint).lo < 0) {
      joint_.add_inequality(joint);
    }
  }
  return is_all_kept;
}

void ValueJoiner::compare(const Pair& lesser, const Pair& greater) {
  constexpr Wide kUnrelated = 1 << 20;  // As a count is to an address.
  const Value slack = greater.joint - lesser.joint;
  if (slack.count == 0) return;
  const Value ours = greater.ours - lesser.ours;
  const Value theirs = greater.theirs - lesser.theirs;
  const Wide implied = joint_.rough(slack).lo;
  if (implied > 0 || (ours_.rough(ours).lo > kUnrelated && theirs_.rough(theirs).lo > kUnrelated)) return;
  if (ours_.rough(ours).hi < 0 || theirs_.rough(theirs).hi < 0) return;
  const Wide gap = ours_.lowest(ours, Facts::kProofDepth, 1);
  if (gap < 0) return;
  const Wide both = std::min({gap, theirs_.lowest(theirs, Facts::kProofDepth, 1), Wide{1}});
  if (both >= 0 && joint_.lowest(slack, 1, both) < both) joint_.add_inequality(slack - both);
}

void ValueJoiner::find_inequalities() {
  Vector<Pair> values = {Pair{}};
  const auto note = [&](const Pair& pair) {
    if (pair.joint.count != 0 && std::ranges::count(values, pair.joint, &Pair::joint) == 0 &&
        !is_handle(joint_, pair.joint))
      values.push_back(pair);
  };
  for (const Pair& pair : pairs_) {
    note(pair);
    if (pair.buffer.begin != 0)
      note({pair.ours - pair.buffer.begin, pair.theirs - pair.buffer.begin, pair.joint - pair.buffer.begin});
  }
  for (const Pair& pair : values) {
    if (pair.joint.count > 1) keep_bounds(pair);
  }
  for (const Pair& lesser : values) {
    for (const Pair& greater : values) {
      if (lesser.ours != lesser.theirs || greater.ours != greater.theirs) compare(lesser, greater);
    }
  }
}

bool ValueJoiner::finish() {
  uint32_t number = 0;
  for (const Facts* facts : {&ours_, &theirs_}) {
    if (!facts->symbols_.empty()) number = std::max(number, facts->symbols_.back().number);
  }
  for (Pair& pair : pairs_) {
    if (pair.ours != pair.theirs) continue;
    pair.joint = pair.ours;
    for (const Term& term : pair.joint.terms()) kept_.insert(term.symbol);
  }
  // Plain values go first, so that a loop that has settled gets the same unknowns again.
  for (const int turn : {0, 1, 2}) {
    for (Pair& pair : pairs_) {
      if ((pair.buffer.begin != 0 ? 2 : !is_plain(pair.ours)) != turn || pair.ours == pair.theirs ||
          follows_earlier_unknowns(pair))
        continue;
      pair.joint = Value::of_symbol(++number);
      unknowns_.push_back(pair);
    }
  }
  for (const uint32_t kept : kept_)
    joint_.symbols_.push_back(joint_symbol(kept, {Value::of_symbol(kept), Value::of_symbol(kept)}));
  for (const Pair& unknown : unknowns_)
    joint_.symbols_.push_back(joint_symbol(unknown.joint.slots[0].symbol, unknown));
  has_grown_ |= !keep_inequalities(&Pair::ours, &Pair::theirs);
  if (!has_grown_) return false;
  keep_inequalities(&Pair::theirs, &Pair::ours);
  find_inequalities();
  for (const Pair& pair : pairs_) *pair.place = pair.joint.truncated(pair.place->width);
  ours_ = std::move(joint_);
  return true;
}

}  // namespace coshim::analysis
