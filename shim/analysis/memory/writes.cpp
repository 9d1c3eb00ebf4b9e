// Writes: to one place, to one of several, and to the end of a buffer that is being filled.
#include "shim/analysis/memory/memory.h"

namespace coshim::analysis {

bool Memory::admits_write(Span span) {
  if (!world_.outlives_connection(span.end - 1)) return true;
  if (!world_.outlives_connection(span.begin)) span.begin = world_.site.stack_pointer;
  const Mapping* mapping = world_.image.mapping_at(span.begin);
  const char* obstacle = mapping == nullptr || !mapping->is_writable ? "is a constant that the loop may write"
                         : mapping->is_shared ? "is a shared mapping that the loop writes"
                         : world_.image.is_system_code(span.begin) && !libc_buffers_.covers(span)
                             ? "belongs to a library, and the loop writes it"
                             : nullptr;
  if (obstacle != nullptr) {
    world_.report.refuse_data(span.begin, obstacle);
    return false;
  }
  state_.dirty.add(span);
  if (state_.phase == Phase::kSignalHandler) world_.findings.signal_writes.add(span);
  world_.findings.signal_changes_memory = true;
  if (state_.phase < Phase::kAlone) world_.findings.written.add(span);
  return true;
}

// Drops what a write from `address` to `end`, somewhere in `span`, may have made untrue.
void Memory::note_write(Span span, const Value& address, const Value& end, Content content) {
  for (Cell& cell : state_.isolate(span)) {
    if (!cell.is_unset() && (content != Content::kZeros || cell.kind != Cell::kZeros))
      cell = {cell, Cell::kData, {}};
  }
  if (content == Content::kZeros) return;
  std::erase_if(state_.marks, [&](const Mark& mark) {
    return mark.kind != Mark::kEnd && mark.start < span.end && mark.limit >= span.begin &&
           !facts_.proves_at_most(end, mark.position) && !facts_.proves_at_most(mark.position + 1, address);
  });
}

void Memory::extend_buffers(Span span, const Value& address, const Value& end, bool may_begin_buffer) {
  const uintptr_t writer = state_.pc + (state_.calls.empty() ? 0 : state_.calls.back().return_address);
  bool is_in_buffer = false;
  for (Mark& mark : state_.marks) {
    if (mark.kind != Mark::kEnd || mark.start > span.begin || mark.limit < span.begin) continue;
    if (!facts_.proves_at_most(address, mark.position)) continue;
    const bool is_inside = facts_.proves_at_most(end, mark.position);
    // Where other code has just stopped writing, a neighbouring buffer may begin.
    is_in_buffer |= is_inside || !may_begin_buffer || mark.writer == writer || !address.is_constant();
    if (is_inside) continue;
    mark.writer = writer;
    mark.limit = std::max(mark.limit, span.end);
    if (facts_.proves_at_most(mark.position, end)) {
      mark.position = end;
      continue;
    }
    const Value greater = facts_.between(mark.start, mark.limit);
    facts_.assume_at_most(mark.position, greater);
    facts_.assume_at_most(end, greater);
    mark.position = greater;
  }
  // What lies before the write may be set too, as when a string is added to a constant that was copied there.
  if (!is_in_buffer &&
      (address.is_constant() ||
       !first_unset({span.begin, static_cast<uintptr_t>(facts_.highest(address))}, address)) &&
      state_.find_mark(span.begin, Mark::kEnd) == nullptr)
    state_.put({span.begin, Mark::kEnd, span.end, end, writer});
}

void Memory::may_write(const Value& address, const Value& length, Content content) {
  for (const Place& place : places_of(address, length)) {
    if (place.size() == 0 || !admits_write(place)) continue;
    world_.findings.buffers.add(place);
    note_write(place, address, address + length, content);
  }
}

void Memory::write(const Value& address, const Value& length, Content content) {
  may_write(address, length, content);
  const Vector<Place> places = places_of(address, length);
  const Value end = (address + length).truncated(8);
  if (places.size() != 1 || end.kind != Value::kSum || facts_.rough(address).lo < places[0].begin / 2) return;
  const Place& place = places[0];
  extend_buffers(place, address, end, true);
  const auto sure_end = static_cast<uintptr_t>(
      std::clamp<Wide>(facts_.lowest(end), place.last_start, std::max(place.end, place.last_start)));
  state_.put({{place.last_start, sure_end}, content == Content::kZeros ? Cell::kZeros : Cell::kData});
  if (content == Content::kZeros && facts_.proves_at_most(1, length)) note_nul(end - 1);
}

void Memory::store(const Value& pointer, const Value& value, bool is_element) {
  const Value address = resolved(pointer);
  assume_not_null(address);
  const Content content = value.is(0) ? Content::kZeros : Content::kData;
  if (!address.is_constant()) {
    use(value);
    write(address, value.width, content);
    // The last byte of a constant, as when a compiler has inlined strcat.
    if (value.is_constant() && value.width > 1 && value.constant >> 8 * (value.width - 1) == 0)
      note_nul(address + (value.width - 1));
    return;
  }
  for (const Place& place : places_of(address, value.width)) {
    if (!admits_write(place)) continue;
    if (value.is_unset()) {
      state_.forget(place);
      if (world_.outlives_connection(place.begin)) state_.stale.add(place);
    } else {
      note_write(place, address, place.end, content);
      if (is_element) extend_buffers(place, address, place.end, value.width == 1);
    }
    if (world_.report.verdict.uses_select && state_.phase == Phase::kServing && value.width == 8 &&
        !value.is(0))
      world_.findings.stored_words.add(place);
    state_.put({place, Cell::kValue, value});
    if (is_element && value.width == 1 && value.is(0)) note_nul(address);
  }
}

void Memory::copy(const Value& to, const Value& from, const Value& length) {
  constexpr Wide kLargestStructure = 256;
  Vector<Value> words;
  if (to.is_constant() && from.is_constant() && length.is_constant() &&
      length.constant <= kLargestStructure) {
    for (Wide done = 0; done < length.constant; done += words.back().width)
      words.push_back(load(from + done, length.constant - done >= 8 ? 8 : 1));
  } else {
    read(from, length);
  }
  const bool copies_nul =
      facts_.proves_at_most(1, length) && std::ranges::any_of(terminators(from), [&](const Value& nul) {
        return facts_.proves_at_most(nul + 1, from + length) && facts_.proves_at_most(from + length, nul + 1);
      });
  copies_nul ? write_string(to, length - 1) : write(to, length);
  for (Wide done = 0; const Value& word : words) {
    store(to + done, word);
    done += word.width;
  }
}

}  // namespace coshim::analysis
