// Buffers in inherited memory: when what is read from one is what this handler put there.
//
// Intervals cannot show that write(fd, buffer, n) sends only what read(fd, buffer, size) returned. So once
// a handler has surely filled a buffer from its first byte on, it is taken to read no more than it filled.
// That is not granted to a string that lacks a terminator, nor to output of a fixed length.
#include "shim/x86_64/analysis/arithmetic.h"
#include "shim/x86_64/analysis/error_numbers.h"
#include "shim/x86_64/analysis/memory.h"

namespace coshim::analysis {
namespace {

bool holds_nul(const Cell& cell) {
  if (cell.is(Cell::kBlob)) return cell.value.is_zero();
  const Value& value = cell.value;
  if (value.targets != 0) return true;
  if (value.lo >= 0 && value.hi >> 8 * (value.width - 1) == 0) return true;
  for (int i = 0; value.lo == value.hi && i < value.width; ++i) {
    if ((value.lo >> 8 * i & 0xff) == 0) return true;
  }
  return false;
}

// The most that a length can be. Intervals that reach below zero stand for a failed call's -1, or for
// a difference that they cannot bound.
int64_t longest(const Value& length) {
  if (length.targets != 0 || length.has(Value::kUnsure) || length.lo < -1) return kFar;
  return std::clamp<int64_t>(length.hi, 0, kFar);
}

bool is_fixed(const Value& length) {
  return length.lo == length.hi && longest(length) == length.lo && length.lo < kFar;
}

}  // namespace

const Fill* Memory::fill_covering(const Place& place, int size) {
  const Fill* best = nullptr;
  for (const Fill& fill : state_.fills) {
    const auto offset = static_cast<int64_t>(place.begin - fill.begin);
    // With no capacity to go by, only an access near the start is surely not to the next variable.
    const bool is_derived =
        !place.is_exact && place.base <= fill.begin + 2 && (size == 1 || place.is_counted);
    const int64_t reach = is_derived || (size > 1 && size == fill.element_size) ? 64 : size > 1 ? 8 : 16;
    if (offset < (place.is_exact ? 0 : -2) || place.begin >= fill.end ||
        (!fill.has_capacity && offset >= reach))
      continue;
    if (place.is_exact && place.is_bounded && place.begin + size > fill.end) continue;
    // A table that input indexes is not a buffer, unless a loop has set all of it.
    const bool is_all_set = place.is_bounded && place.end <= fill.end && size == fill.element_size;
    const bool is_table = place.last_row != 0 || (!place.is_exact && !place.is_counted &&
                                                  offset >= static_cast<int64_t>(kShortestBuffer));
    if (is_table && !is_all_set) continue;
    if (state_.is_written(fill.begin) && (best == nullptr || fill.terminated > best->terminated))
      best = &fill;
  }
  return best;
}

void Memory::begin_fill(const Fill& fill) {
  bool is_new = true;
  for (Fill& old : state_.fills) {
    if (old.begin != fill.begin) continue;
    old.terminated = fill.terminated;
    if (old.has_capacity != fill.has_capacity) continue;
    old.end = std::max(old.end, fill.end);
    is_new = false;
  }
  if (is_new) state_.fills.push_back(fill);
}

// A store at a loop's counter goes on with what its first round began. One at an index taken from input,
// as into a table, fills nothing.
void Memory::note_sequential_store(const Place& place, const Value& pointer, const Value& value) {
  if (value.is_zero()) {
    for (Fill& fill : state_.fills)
      fill.terminated |= fill.contains(place.begin) || fill.begin == place.begin + 1;
  }
  for (Fill& fill : state_.fills) {
    if (fill.contains(place.begin)) fill.last_stored = value.id;
  }
  if (pointer.has(Value::kFromData) || !place.is_only || fill_covering(place, 1) != nullptr) return;
  const bool follows = !state_.is_written(place.begin) && place.begin >= place.base + value.width;
  begin_fill({{place.begin - (follows ? value.width : 0), place.end},
              false,
              value.width,
              value.is_zero() || value.width > 1,
              value.id});
}

void Memory::read_unwritten(Span span) {
  uintptr_t done = span.begin;
  for (auto cell = state_.cell_from(done); cell != state_.cells.end() && cell->begin < span.end; ++cell) {
    if (cell->is(Cell::kMaybeInitial)) continue;
    if (done < cell->begin) findings_.note_read({done, cell->begin}, InheritedRead::kBytes);
    done = cell->end;
  }
  if (done < span.end) findings_.note_read({done, span.end}, InheritedRead::kBytes);
}

// A read from the start of `place` to an end that the contents decide.
void Memory::read_on_from(Place place, bool needs_terminator) {
  if (place.last_row != 0) return read_unwritten({place.begin, std::min(place.last_row + 1, place.end)});
  size_t unknown_bytes = 0;
  for (const uintptr_t start = place.begin; place.begin < place.end;) {
    const Fill* fill = fill_covering(place, 1);
    if (fill != nullptr && (fill->terminated || !needs_terminator)) {
      if (needs_terminator && start >= fill->begin + 4 && !state_.is_written(start))
        findings_.text_read_in_buffers.insert(start);
      return;
    }
    const Cell* cell = state_.cell_at(place.begin);
    if (cell != nullptr && !cell->is(Cell::kMaybeInitial)) {
      if (holds_nul(cell->part({place.begin, cell->end}))) return;
      place.begin = cell->end;
      // A buffer that was cleared and then filled ends within itself. Text that is known does not.
      if (!needs_terminator || !(cell->is(Cell::kNoNul) || cell->value.exact()))
        unknown_bytes += cell->size();
      if (unknown_bytes >= kShortestBuffer) return;
      continue;
    }
    // Paths that stored strings of different lengths have met.
    if (place.begin != start && cell != nullptr && !cell->is(Cell::kSoft) && fill == nullptr) return;
    const size_t length = world_.image.string_at(place.begin).value_or("").size();
    const Symbol* variable = needs_terminator ? nullptr : world_.image.variable_at(place.begin);
    const uintptr_t end = fill != nullptr && fill->has_capacity ? fill->end
                          : variable != nullptr                 ? variable->end
                                                                : place.begin + length + 1;
    const bool is_text = length > 0 && place.begin == start && fill == nullptr;
    findings_.note_read({place.begin, std::min(end, place.end)},
                        is_text ? InheritedRead::kText : InheritedRead::kBytes);
    return;
  }
}

// Numbers that lie beyond the start of a read of unknown length are other variables.
bool Memory::holds_old_error(Span span, bool is_all_read) {
  for (auto cell = state_.cell_from(span.begin); cell != state_.cells.end() && cell->begin < span.end;
       ++cell) {
    if (cell->value.has(Value::kOldError) && (is_all_read || cell->is(Cell::kBlob))) return true;
  }
  return false;
}

void Memory::read_string(const Value& pointer) {
  for (const Place& place : places_of(pointer, kFar)) {
    world_.sees_old_error |= holds_old_error(place, false);
    if (is_mutable_inherited(place.begin)) read_on_from(place, true);
  }
}

void Memory::read_bytes(const Value& pointer, const Value& length, bool all_matter) {
  if (longest(length) == 0) return;
  world_.sees_old_error |= (error_numbers_at(pointer) & state_.old_errors) != 0;
  for (const Place& place : places_of(pointer, longest(length))) {
    world_.sees_old_error |= holds_old_error(place, is_fixed(length));
    if (!is_mutable_inherited(place.begin)) continue;
    if (!place.is_exact || !is_fixed(length)) {
      read_on_from(place, false);
    } else if (const Fill* fill = fill_covering(place, 1);
               fill == nullptr || (all_matter && length.id == 0 && fill->element_size == 0)) {
      read_unwritten(place);
    }
  }
}

void Memory::fill(const Value& pointer, const Value& length, Content content, const Value& element) {
  if (longest(length) == 0) return;
  const Value value = content == Content::kReceived ? element.with(Value::kReceived) : element;
  if (value.targets != 0 && pointer.may_point_to(kOpaque)) blend(Cell::blob({kOpaque, kOpaque + 8}, value));
  for (const Place& place : places_of(pointer, longest(length))) {
    if (!admits_write(place)) continue;
    const bool has_capacity = place.is_exact && is_fixed(length);
    const bool inherited = is_inherited(place.begin);
    if (has_capacity && (content == Content::kWhole || place.size() == 1 || !inherited)) {
      write(place, Cell::blob(place, value, value.exact().value_or(0) != 0 ? Cell::kNoNul : 0));
      continue;
    }
    if (has_capacity) {
      findings_.written.add(place);
      findings_.capacities[place.begin] = std::max(findings_.capacities[place.begin], place.end);
      blend(Cell::blob(place, value));
    } else {
      smear(place, value, 1);
    }
    if (!inherited || !place.is_only) continue;
    if (place.is_exact) {
      state_.set_written({place.begin, place.begin + 1}, true);
      begin_fill({place, has_capacity, 0, content == Content::kText || value.is_zero()});
    } else if (content == Content::kText) {
      note_sequential_store(place, pointer, Value::number(0, 1));
    }
  }
}

void Memory::fill_if(uint32_t id, int needed, const Value& pointer, const Value& length, Content content) {
  const auto begin = pointer.pointer_part().exact();
  if (!begin || !is_mutable_inherited(*begin) || longest(length) == 0) {
    if (content != Content::kWhole || !begin)
      return fill(pointer, length, content == Content::kWhole ? Content::kBytes : content);
    return blend(Cell::blob({static_cast<uintptr_t>(*begin), *begin + static_cast<uintptr_t>(length.lo)},
                            Value::data()));
  }
  const Span head = {static_cast<uintptr_t>(*begin), static_cast<uintptr_t>(*begin) + 1};
  const Span all = {head.begin, head.begin + longest(length)};
  const bool was_written = state_.is_written(head.begin);
  const bool presumed = needed == 0;
  fill(pointer, Value::between(length.lo, length.hi).with(length.traits),
       content == Content::kWhole ? Content::kBytes : content);
  if (!was_written) {
    state_.promises.push_back({id, std::max(needed, 1), content == Content::kWhole ? all : head, presumed});
    if (!presumed) state_.set_written(head, false);
  }
  if (content == Content::kReceived && is_fixed(length))
    state_.promises.push_back({id, static_cast<int32_t>(length.lo), all, false});
}

void Memory::copy(const Value& to, const Value& from, const Value& length) {
  constexpr int64_t kCopiedSingly = 128;
  const auto source = from.pointer_part().exact();
  if (source && to.first == to.last && to.bases().size() == 1 && is_fixed(length) &&
      length.lo <= kCopiedSingly) {
    Vector<Value> pieces;
    for (int64_t done = 0; done < length.lo; done += pieces.back().width) {
      const Cell* cell = state_.cell_at(*source + done);
      const int64_t in_cell = cell != nullptr && !cell->is(Cell::kBlob) ? cell->end - (*source + done) : 8;
      const int size = std::bit_floor<uint64_t>(std::min(in_cell, length.lo - done));
      pieces.push_back(load(from.pointer_part() + done, size));
    }
    for (int64_t done = 0; const Value& piece : pieces) {
      store(to + done, piece, 0, done == 0);
      done += piece.width;
    }
    return;
  }
  if (longest(length) == 0) return;
  read_bytes(from, length);
  Value element = Value::data();
  for (Place place : places_of(from, longest(length))) {
    // An array of pointers shows itself at once. Further on lie other variables.
    if (!is_fixed(length) && place.begin < kMadeUp) place.end = std::min(place.end, place.begin + 16);
    element = join(element, pointers_in(place));
    if (is_inherited(place.begin) && !state_.is_written(place.begin) && place.begin % 8 == 0) {
      place.is_bounded = true;
      element = join(element, load_from_table(place, from, 8));
    }
  }
  fill(to, length, is_fixed(length) ? Content::kWhole : Content::kBytes, element);
}

std::optional<Vector<std::string_view>> Memory::constant_strings(const Value& pointer) {
  if (pointer.targets == 0 || pointer.first != pointer.last) return std::nullopt;
  Vector<std::string_view> strings;
  for (const uintptr_t base : pointer.bases()) {
    const uintptr_t begin = base + pointer.first;
    const auto text = is_inherited(begin) ? world_.image.string_at(begin) : std::nullopt;
    const auto cell = state_.cell_from(begin);
    if (!text || (cell != state_.cells.end() && cell->begin <= begin + text->size())) return std::nullopt;
    strings.push_back(*text);
  }
  read_string(pointer);
  return strings;
}

}  // namespace coshim::analysis
