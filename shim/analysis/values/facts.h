// facts.h: what one path knows of the unknown integers in its values: a set for each, and inequalities.
#pragma once

#include "shim/analysis/values/value.h"

namespace coshim::analysis {

enum class Sign : uint8_t { kSigned, kUnsigned };
enum class Relation : uint8_t { kEqual, kUnequal, kLess, kAtMost };

class Facts {
 public:
  static inline uint64_t effort = 0;  // Small steps of reasoning on all paths, for the search's budget.

  // New unknowns.
  Value one_of(const Intervals& set);
  Value between(Wide lo, Wide hi) { return one_of({{lo, hi}}); }
  Value anything(int width = 8) { return between(min_of(width), max_of(width)).truncated(width); }

  // Bounds from the sets alone, which is quick.
  Interval rough(const Value& value) const;
  Wide lowest(const Value& value) const { return lowest(value, kProofDepth, kInfinite); }
  Wide highest(const Value& value) const { return -lowest(value * -1); }
  bool proves_at_most(const Value& a, const Value& b) const { return lowest(b - a, kProofDepth, 0) >= 0; }
  Intervals possible(const Value& value) const;
  // Without the unknowns that have only one possibility left.
  Value simplified(Value value) const;

  // The integer that the value's bits stand for, at a width of 8.
  Value view(const Value& value, Sign sign);
  // The value, or a new unknown if it is so long or wide that a test of it would teach nothing.
  Value storable(const Value& value);

  // Each returns false if that cannot be so. The first is about exact sums, and the second about bits.
  bool assume_at_most(const Value& a, const Value& b);
  bool assume(const Value& a, Relation relation, const Value& b, Sign sign);
  // Notes that a < b, should `byte` turn out not to be zero.
  void note_less_unless_zero(const Value& a, const Value& b, const Value& byte);
  void forget_conditions() { conditions_.clear(); }

 private:
  friend class ValueJoiner;
  static constexpr int kProofDepth = 3;

  struct Symbol {
    Wide lo, hi;
    Wide likely_bound;  // The nearest number above it that it has been compared with, where a loop may stop.
    std::span<const Interval> set;
    uint32_t number;
    uint32_t growths = 0;  // How often a loop has added to the set.

    void assign(const Intervals& new_set);
    void suggest(Wide bound) {
      if (bound >= hi && (likely_bound < hi || bound < likely_bound)) likely_bound = bound;
    }
  };

  struct Condition {
    Value byte, lesser, greater;
  };

  const Symbol& symbol(uint32_t number) const;
  Symbol& symbol(uint32_t number);
  Intervals set_of(const Value& value) const;
  Wide lowest(const Value& value, int depth, Wide enough) const;
  std::optional<Value> fitted(const Value& value, Wide least) const;
  bool restrict_to(const Value& value, const Intervals& allowed);
  bool restrict_bits(const Value& value, Wide lo, Wide hi);
  bool tighten(const Value& inequality);
  void add_inequality(const Value& slack);
  bool assume_bound(const Value& a, const Value& b);
  bool assume_unequal(const Value& a, const Value& b);
  bool assume_order(const Value& a, Relation relation, const Value& b, Sign sign);

  Vector<Symbol> symbols_;      // Sorted by number.
  Vector<Value> inequalities_;  // None is negative.
  Vector<Condition> conditions_;
};

}  // namespace coshim::analysis
