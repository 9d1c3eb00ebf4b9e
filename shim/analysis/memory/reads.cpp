// Reads: from cells, from buffers that have been filled, and from the image.
#include <ctime>

#include "shim/analysis/memory/memory.h"

namespace coshim::analysis {
namespace {

template <typename T>
bool overlaps(Span span, const T& variable) {
  const auto begin = reinterpret_cast<uintptr_t>(&variable);
  return common(span, {begin, begin + sizeof variable}).size() != 0;
}

Value any_of_size(Facts& facts, int size, Sign sign) {
  return sign == Sign::kSigned ? facts.anything(size) : facts.between(0, modulus(size) - 1).truncated(size);
}

}  // namespace

// Whether something other than the path being followed may change these bytes.
bool Memory::is_volatile(Span span) {
  Findings& findings = world_.findings;
  if (!world_.outlives_connection(span.begin)) return false;
  if (state_.phase == Phase::kSignalHandler) findings.signal_reads.add(span);
  if (!findings.signal_writes.first_in(span))
    return overlaps(span, timezone) || overlaps(span, daylight) || overlaps(span, tzname);
  if (state_.phase < Phase::kAlone) findings.reads_signal_flag = true;
  state_.history = (state_.history | kReadSignalFlag) & ~kActsOnInput;
  return true;
}

std::optional<uint8_t> Memory::byte_at(State& state, uintptr_t address) const {
  const Span span = {address, address + 1};
  if (world_.findings.signal_writes.first_in(span)) return std::nullopt;
  if (const Cell* cell = state.cell_at(address)) return cell->byte_at(address);
  if (!world_.outlives_connection(address) || state.dirty.first_in(span) || state.stale.first_in(span))
    return std::nullopt;
  return world_.image.read(address, 1);
}

// How far from the span's beginning every byte is sure to be set.
uintptr_t Memory::end_of_set_bytes(Span span) {
  uintptr_t at = span.begin;
  for (uintptr_t before = 0; at < span.end && at != before;) {
    before = at;
    if (const Cell* cell = state_.cell_at(at); cell != nullptr && !cell->is_unset()) {
      at = cell->end;
    } else if (world_.outlives_connection(at)) {
      at = state_.stale.first_in({at, span.end}).value_or(span.end);
    }
    if (at != before) continue;
    for (const Mark& mark : state_.marks) {
      if (mark.kind == Mark::kEnd && mark.start <= at && at < mark.limit)
        at = static_cast<uintptr_t>(std::clamp<Wide>(facts_.lowest(mark.position), at, mark.limit));
    }
  }
  return at;
}

// Of the bytes from the span's beginning up to `end`, which is within it.
std::optional<uintptr_t> Memory::first_unset(Span span, const Value& end) {
  const uintptr_t sure = end_of_set_bytes(span);
  const bool is_set = sure >= span.end || std::ranges::any_of(state_.marks, [&](const Mark& mark) {
                        return mark.kind == Mark::kEnd && mark.start <= sure && sure <= mark.limit &&
                               facts_.proves_at_most(end, mark.position);
                      });
  return is_set ? std::nullopt : std::optional(sure);
}

void Memory::read(const Value& address, const Value& length) {
  for (const Place& place : places_of(address, length)) {
    is_volatile(place);
    if (const auto unset = first_unset(place, address + length)) refuse_unset(*unset);
  }
}

Value Memory::load_at(uintptr_t address, int size, Sign sign) {
  const Span span = {address, address + size};
  if (is_volatile(span)) return any_of_size(facts_, size, sign);
  const Cell* cell = state_.cell_at(address);
  if (cell != nullptr && cell->end >= span.end) {
    if (const Cell part = cell->part(span); part.kind != Cell::kData)
      return facts_.simplified(part.value).truncated(size);
  }
  if (const auto unset = first_unset(span, span.end)) {
    unset_sizes_[*unset] = static_cast<int>(span.end - *unset);
    return Value::unset(*unset).truncated(size);
  }
  if (const char* name = size == 8 ? world_.image.import_at(address) : nullptr) return import(name);
  uint64_t bits = 0;
  for (int i = 0; i < size; ++i) {
    const auto byte = byte_at(state_, address + i);
    if (byte) {
      bits |= uint64_t{*byte} << 8 * i;
      continue;
    }
    // The cell lets a test of the register tell about the memory too. Others may write a mapped file.
    const Value value = any_of_size(facts_, size, sign);
    const auto next = state_.cell_from(address);
    const bool is_free =
        cell != nullptr ? cell->end >= span.end : next == state_.cells.end() || next->begin >= span.end;
    if (is_free && (!world_.outlives_connection(address) || state_.dirty.covers(span)))
      state_.put({span, Cell::kValue, value});
    return value;
  }
  return Value(bits).truncated(size);
}

// The entries of a short table are told apart, as those of a switch must be.
Value Memory::load_indexed(const Value& address, const Vector<Place>& places, int size, Sign sign) {
  constexpr size_t kLongestTable = 256;
  bool is_table = size >= 4 && !places.empty();
  Intervals entries;
  for (const Place& place : places) {
    is_table &= (place.last_start - place.begin) / place.stride < kLongestTable && !is_volatile(place);
    const bool has_gaps = is_table && place.stride > static_cast<uint32_t>(size);
    if (const auto unset = first_unset(place, address + size); unset && !has_gaps)
      return Value::unset(*unset).truncated(size);
    for (uintptr_t at = place.begin; is_table && at <= place.last_start; at += place.stride) {
      const bool is_known = state_.cell_at(at) != nullptr || has_gaps || byte_at(state_, at);
      const Value entry = is_known ? load_at(at, size, sign) : facts_.anything(size);
      if (entry.is_unset())
        return first_unset(place, address + size) ? entry : any_of_size(facts_, size, sign);
      const Intervals set = facts_.possible(entry);
      entries.insert(entries.end(), set.begin(), set.end());
      is_table = is_known || has_gaps;
    }
    is_volatile(place);
  }
  return is_table ? facts_.one_of(unite({}, entries)).truncated(size) : any_of_size(facts_, size, sign);
}

Value Memory::load(const Value& pointer, int size, Sign sign) {
  const Value address = resolved(pointer);
  if (address.is_constant() && region_around(kException).contains(static_cast<uintptr_t>(address.constant))) {
    constexpr uintptr_t kTable = kException + 4096;
    if (size == 8 && (address.is(kException) || address.constant >= kTable)) return kTable;
    return any_of_size(facts_, size, sign);
  }
  assume_not_null(address);
  const Vector<Place> places = places_of(address, size);
  const bool is_exact = address.is_constant() && places.size() == 1;
  const Value value =
      is_exact ? load_at(places[0].begin, size, sign) : load_indexed(address, places, size, sign);
  if (const Interval range = facts_.rough(value);
      size == 1 && value.count != 0 && range.lo >= -UINT8_MAX && range.hi <= UINT8_MAX)
    note_length_unless_zero(address, 1, value);
  return value;
}

}  // namespace coshim::analysis
