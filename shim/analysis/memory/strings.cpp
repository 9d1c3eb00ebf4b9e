// Strings: one can be read if a zero is known to lie at or after its start, with nothing unset before that.
#include "shim/analysis/memory/memory.h"

namespace coshim::analysis {

std::optional<uintptr_t> Memory::first_zero(Span span) {
  // A string that is longer than this counts as one with no known end.
  span.end = std::min<uintptr_t>(span.end, span.begin + (1 << 20));
  for (uintptr_t at = span.begin; at < span.end; ++at, ++Facts::effort) {
    const auto byte = byte_at(state_, at);
    if (byte == 0) return at;
    if (byte) continue;
    // Nothing is known up to the next cell, or to where the image is as it was.
    const auto cell = state_.cell_from(at);
    uintptr_t next = cell == state_.cells.end() ? span.end : cell->contains(at) ? cell->end : cell->begin;
    for (const Span dirty : state_.dirty) {
      if (dirty.contains(at)) next = std::min(next, dirty.end);
    }
    at = next - 1;
  }
  return std::nullopt;
}

// The zeros that bound the string at `address`, given that it begins within `starts`.
Vector<Value> Memory::terminators(const Value& address, const Interval& starts) {
  Vector<Value> found;
  if (starts.lo < 0 || starts.hi > max_of(8)) return found;
  const auto first = static_cast<uintptr_t>(starts.lo);
  const auto last = static_cast<uintptr_t>(starts.hi);
  const Span area = first < kMadeUp ? world_.image.area_at(first) : region_around(first);
  if (!area.contains(first) || !area.contains(last)) return found;
  for (const Mark& mark : state_.marks) {
    if (mark.kind == Mark::kEnd || mark.limit < first || !area.contains(mark.start)) continue;
    const bool lies_after =
        facts_.proves_at_most(starts.hi, mark.position) || facts_.proves_at_most(address, mark.position);
    if (lies_after && !first_unset({first, mark.limit + 1}, mark.position + 1) &&
        !is_volatile({first, mark.limit + 1}))
      found.push_back(mark.position);
  }
  // The nearest constant zero, unless a mark is nearer.
  uintptr_t end = area.end;
  for (const Value& nul : found)
    end = std::min(end, static_cast<uintptr_t>(std::min<Wide>(facts_.rough(nul).hi, end)));
  end = end_of_set_bytes({first, end});
  if (const auto nul = first_zero({last, end}); nul && !is_volatile({first, *nul + 1})) found.push_back(*nul);
  return found;
}

Vector<Value> Memory::terminators(const Value& address) {
  const Intervals starts = facts_.possible(address);
  return terminators(address, hull_of(starts));
}

bool Memory::is_string(const Value& address) {
  return std::ranges::all_of(facts_.possible(address), [&](const Interval& starts) {
    return starts.hi == 0 || !terminators(address, starts).empty();
  });
}

Value Memory::offset_in_string(const Value& address) {
  Wide longest = 0;
  for (const Interval& starts : facts_.possible(address)) {
    if (starts.lo == 0 && starts.hi == 0) continue;
    const Vector<Value> nuls = terminators(address, starts);
    if (nuls.empty()) {
      read(address, 1);
      world_.report.refuse_data(static_cast<uintptr_t>(starts.lo),
                                "is read as a string that this connection may not have ended");
    }
    Wide bound = nuls.empty() ? 0 : kLongestString;
    for (const Value& nul : nuls) bound = std::min(bound, facts_.highest(nul) - starts.lo);
    longest = std::max(longest, bound);
  }
  const Value offset = facts_.between(0, longest);
  assume_length_at_least(address, offset);
  return offset;
}

bool Memory::assume_length_at_least(const Value& address, const Value& length) {
  return std::ranges::all_of(terminators(address),
                             [&](const Value& nul) { return facts_.assume_at_most(address + length, nul); });
}

void Memory::note_length_unless_zero(const Value& address, int length, const Value& test) {
  for (const Value& nul : terminators(address))
    facts_.note_less_unless_zero(address + (length - 1), nul, test);
}

Value Memory::string_length(const Value& address) {
  if (const auto strings = constant_strings(address)) {
    Intervals lengths;
    for (const std::string_view text : *strings) lengths.push_back({text.size(), text.size()});
    return facts_.one_of(unite({}, lengths));
  }
  const Value length = offset_in_string(address);
  if (!world_.report.has_obstacle()) note_nul(address + length);
  return length;
}

void Memory::note_nul(const Value& position) {
  const Interval bounds = {facts_.lowest(position), facts_.highest(position)};
  const Mark* buffer = nullptr;
  for (const Mark& mark : state_.marks) {
    if (mark.kind == Mark::kEnd && mark.start <= bounds.lo && bounds.lo < mark.limit) buffer = &mark;
  }
  if (buffer == nullptr || bounds.hi - bounds.lo > kLongestString + Wide{1}) return;
  Mark nul = {buffer->start, Mark::kNul, static_cast<uintptr_t>(bounds.hi), position};
  // The farthest one bounds the most strings.
  const Mark* old = state_.find_mark(nul.start, Mark::kNul);
  if (old == nullptr || facts_.proves_at_most(old->position, position)) state_.put(nul);
  nul.kind = Mark::kLatestNul;
  state_.put(nul);
}

void Memory::write_string(const Value& address, const Value& length) {
  assume_not_null(address);
  // A string within a larger buffer, such as a structure that was cleared, needs marks of its own.
  const auto start = static_cast<uintptr_t>(address.constant);
  if (address.is_constant() && state_.find_mark(start, Mark::kEnd) == nullptr)
    state_.put({start, Mark::kEnd, start, address});
  write(address, length + 1);
  if (facts_.possible(address).size() == 1) note_nul(address + length);
}

std::optional<Vector<std::string_view>> Memory::constant_strings(const Value& address) {
  constexpr Wide kMostStrings = 64;
  Vector<std::string_view> strings;
  for (const Interval& part : facts_.possible(address)) {
    if (part.lo <= 0 || part.hi >= kMadeUp || (part.hi - part.lo) / part.stride > kMostStrings)
      return std::nullopt;
    for (auto at = static_cast<uintptr_t>(part.lo); at <= part.hi; at += part.stride) {
      const auto text = world_.image.string_at(at);
      if (!text || !world_.outlives_connection(at)) return std::nullopt;
      const Span span = {at, at + text->size() + 1};
      if (state_.dirty.first_in(span) || state_.stale.first_in(span) || is_volatile(span))
        return std::nullopt;
      strings.push_back(*text);
    }
  }
  return strings;
}

}  // namespace coshim::analysis
