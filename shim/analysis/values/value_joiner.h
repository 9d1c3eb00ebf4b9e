// value_joiner.h: where two paths meet, finds values and facts that describe both.
//
// A place that holds different values gets a new unknown. Places that differ in step, such as a pointer
// and the count of what is left, share one. Comparisons that hold on both paths are kept.
#pragma once

#include "shim/analysis/image/span_set.h"
#include "shim/analysis/values/facts.h"

namespace coshim::analysis {

class ValueJoiner {
 public:
  ValueJoiner(Facts& ours, Facts& theirs, bool closes_loop)
      : ours_(ours), theirs_(theirs), closes_loop_(closes_loop) {}

  // `place` holds our value, and gets the joint one in finish(). A position in a buffer
  // is compared with counts too.
  void add(Value& place, const Value& theirs, Span buffer = {});
  // Replaces our facts too. Returns whether their path added a possibility.
  bool finish();

 private:
  struct Pair {
    Value ours = {};
    Value theirs = {};
    Value joint = {};
    Value* place = nullptr;
    Span buffer = {};
  };

  bool follows(Pair& pair, const Pair& base);
  bool follows_earlier_unknowns(Pair& pair);
  void keep_bounds(const Pair& pair);
  Facts::Symbol joint_symbol(uint32_t number, const Pair& pair);
  bool keep_inequalities(Value Pair::*side, Value Pair::*other_side);
  void compare(const Pair& lesser, const Pair& greater);
  void find_inequalities();

  Facts& ours_;
  Facts& theirs_;
  bool closes_loop_;
  bool has_grown_ = false;
  Facts joint_;
  Vector<Pair> pairs_;
  Vector<Pair> unknowns_;
  Set<uint32_t> kept_;  // The symbols of values that are the same on both paths.
};

}  // namespace coshim::analysis
