// Stores: to one place, to one of several, and of unknown extent.
#include "shim/x86_64/analysis/error_numbers.h"
#include "shim/x86_64/analysis/memory.h"

namespace coshim::analysis {

bool Memory::admits_write(const Place& place) {
  if (!is_inherited(place.begin)) {
    if (place.begin < kMadeUp && place.end > world_.site.stack_pointer) {
      findings_.written.add({world_.site.stack_pointer, place.end});
    }
    return true;
  }
  // A write to a constant would crash natively, so it is on a path that is never taken.
  if (!is_mutable_inherited(place.begin)) return false;
  if (world_.image.mapping_at(place.begin)->shared) {
    if (state_.phase != Phase::kSignalHandler)
      world_.report.object_to(place.begin, "is a shared mapping that the loop writes");
    return false;
  }
  return true;
}

// Where `cell` may or may not have been written.
void Memory::blend(const Cell& cell) {
  uintptr_t done = cell.begin;
  Vector<Cell> added;
  const auto fill_gap = [&](uintptr_t end) {
    if (done >= end) return;
    added.push_back(cell.part({done, end}));
    added.back().value.id = 0;
    if (is_inherited(done)) added.back().marks |= Cell::kMaybeInitial;
  };
  for (Cell& old : state_.isolate(cell)) {
    fill_gap(old.begin);
    done = old.end;
    if (old.is(Cell::kPushed) || old.is(Cell::kReturnAddress)) continue;
    if (old.is(Cell::kBlob) && !cell.is(Cell::kBlob))
      old = {old, old.scalar(), static_cast<uint8_t>(old.marks & ~Cell::kBlob)};
    old.value = unnamed(join(old.value, old.is(Cell::kBlob) ? cell.value : cell.part(old).scalar()));
    old.marks &= ~(Cell::kSoft | Cell::kNoNul);
  }
  fill_gap(cell.end);
  for (const Cell& gap : added) state_.put(gap);
}

void Memory::write(const Place& place, const Cell& cell) {
  const Cell* old = place.is_only ? nullptr : state_.cell_at(place.begin);
  if (old != nullptr && (old->is(Cell::kPushed) || old->is(Cell::kReturnAddress)))
    return;  // No variable lies there.
  if (is_inherited(place.begin)) findings_.written.add(place);
  place.is_only ? state_.put(cell) : blend(cell);
}

void Memory::smear(const Place& place, const Value& value, int element_size) {
  if (place.size() == 0) return;
  if (is_inherited(place.begin)) {
    OpenWrite& open = findings_.open_writes[place.begin];
    open.limit = std::max(open.limit, place.end);
    open.element_sizes |= element_size;
    open.only_terminates &= value.is_zero();
    if (!place.is_bounded && place.begin < world_.site.stack_pointer &&
        !world_.image.object_at(place.begin)) {
      world_.report.object_to(place.begin, "is written to an extent that cannot be told");
    }
  }
  const Cell spread = Cell::blob(place, value, Cell::kSoft);
  Vector<Span> gaps;
  bool is_adjacent = true;  // To the elements that were stored one by one.
  uintptr_t done = place.begin;
  Span reach = place;  // Numbers and pointers at its edges stay in one piece.
  if (const Cell* cell = state_.cell_at(reach.begin); cell != nullptr && !cell->is(Cell::kBlob))
    reach.begin = cell->begin;
  if (const Cell* cell = state_.cell_at(reach.end - 1); cell != nullptr && !cell->is(Cell::kBlob))
    reach.end = cell->end;
  for (Cell& old : state_.isolate(reach)) {
    if (done < old.begin) gaps.push_back({done, old.begin});
    is_adjacent &= done >= old.begin && !old.is(Cell::kSoft);
    done = old.end;
    const int size = old.size();
    if (old.is(Cell::kPushed) || old.is(Cell::kReturnAddress)) continue;
    if (old.is(Cell::kBlob)) {
      old.value = join(old.value, spread.value);
    } else if (size < 4 || (size == element_size && (is_adjacent || place.is_bounded || old.is(Cell::kSoft) ||
                                                     old.value.targets == 0 || old.begin >= kMadeUp))) {
      old.value = unnamed(join(old.value, spread.value.resized(size)));
    } else if (old.value.targets == 0) {
      const bool is_head =
          old.begin >= place.begin && old.begin < place.begin + 4 && place.begin >= place.base;
      old.value = unnamed(is_head ? scramble(old.value, {}, size) : old.value.with(Value::kUnsure));
    }
  }
  if (done < place.end) gaps.push_back({done, place.end});
  for (const Span gap : gaps) {
    state_.put(Cell::blob(gap, value, Cell::kSoft | (is_inherited(gap.end - 1) ? Cell::kMaybeInitial : 0)));
  }
}

void Memory::store(const Value& pointer, const Value& value, unsigned marks, bool is_element) {
  const Vector<Place> places = places_of(pointer, value.width);
  world_.path_ends |= pointer.targets == 0 && places.empty() && !world_.report.has_obstacle();
  if (value.targets != 0 && pointer.may_point_to(kOpaque)) blend(Cell::blob({kOpaque, kOpaque + 8}, value));
  store_errors(state_, pointer, value);
  for (const Place& place : places) {
    if (!admits_write(place)) continue;
    if (!place.is_exact) {
      const int element_size = (marks & Cell::kBlob) != 0 && value.targets == 0 ? 1 : value.width;
      smear(place, value, element_size);
      // An array of numbers that is set from input may well be set only in part, and read whole.
      const bool may_fill = element_size == 1 || value.targets != 0 || value.exact();
      if (is_inherited(place.begin) && may_fill) note_sequential_store(place, pointer, value);
      continue;
    }
    if (is_inherited(place.begin)) {
      findings_.stored_singly.add(place);
      if (value.width == 1 && !value.exact()) findings_.bytes_computed.add(place);
      // A std::string is born by pointing it at its own short buffer, whose old bytes it never shows.
      if (value.exact() == place.begin + 16 && !findings_.reads.contains(place.begin) &&
          world_.image.has_libstdcxx()) {
        fill(value, Value::number(16), Content::kWhole);
      }
      const Cell* before = state_.cell_at(place.begin - 1);
      const bool goes_on = before != nullptr && before->size() == value.width &&
                           !before->is(Cell::kMaybeInitial) &&
                           (value.width == 1 || place.begin != place.base);
      if ((value.width == 1 || is_element) && place.is_only && !state_.is_written(place.begin) && !goes_on)
        state_.toggle_buffer(place.begin);
    }
    write(place, {place, value, static_cast<uint8_t>(marks & ~Cell::kBlob)});
  }
}

}  // namespace coshim::analysis
