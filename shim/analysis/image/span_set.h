// span_set.h: a set of addresses, kept as sorted, disjoint spans.
#pragma once

#include <algorithm>
#include <optional>

#include "shim/analysis/image/arena.h"
#include "shim/code/module.h"

namespace coshim::analysis {

using Span = code::Range;

inline Span common(Span a, Span b) {
  const uintptr_t begin = std::max(a.begin, b.begin);
  return {begin, std::max(begin, std::min(a.end, b.end))};
}

class SpanSet {
 public:
  void add(Span span) {
    if (span.begin >= span.end) return;
    const auto first = std::ranges::lower_bound(spans_, span.begin, {}, &Span::end);
    const auto last = std::ranges::upper_bound(spans_, span.end, {}, &Span::begin);
    if (first == last) return void(spans_.insert(first, span));
    *first = {std::min(span.begin, first->begin), std::max(span.end, last[-1].end)};
    spans_.erase(first + 1, last);
  }

  void add(const SpanSet& other) {
    for (const Span span : other) add(span);
  }

  void remove(Span span) {
    if (!first_in(span)) return;
    const auto first = std::ranges::upper_bound(spans_, span.begin, {}, &Span::end);
    const auto last = std::ranges::lower_bound(spans_, span.end, {}, &Span::begin);
    const Span below = {first->begin, span.begin};
    const Span above = {span.end, last[-1].end};
    spans_.erase(first, last);
    add(below);
    add(above);
  }

  // The lowest address of `span` that is in the set.
  std::optional<uintptr_t> first_in(Span span) const {
    const auto found = std::ranges::upper_bound(spans_, span.begin, {}, &Span::end);
    if (found == spans_.end() || common(*found, span).size() == 0) return std::nullopt;
    return std::max(found->begin, span.begin);
  }

  bool covers(Span span) const {
    const auto found = std::ranges::upper_bound(spans_, span.begin, {}, &Span::end);
    return found != spans_.end() && found->begin <= span.begin && found->end >= span.end;
  }

  bool covers(const SpanSet& other) const {
    return std::ranges::all_of(other.spans_, [&](Span span) { return covers(span); });
  }

  Vector<Span>::const_iterator begin() const { return spans_.begin(); }
  Vector<Span>::const_iterator end() const { return spans_.end(); }

 private:
  Vector<Span> spans_;
};

}  // namespace coshim::analysis
