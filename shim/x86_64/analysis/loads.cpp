// Loads: from cells, from the image, and from tables at an index.
#include <cstring>

#include "shim/x86_64/analysis/error_numbers.h"
#include "shim/x86_64/analysis/memory.h"

namespace coshim::analysis {

// Bytes of one load that the handler may not have written.
Value Memory::load_unwritten(Span span, const Cell* cell) {
  const int size = span.size();
  if (!is_inherited(span.begin)) return {};
  Image& image = world_.image;
  const auto bits = image.read(span.begin, size);
  if (size == 8 && bits && image.imported_name(*bits, span.begin) == nullptr) {
    if (const char* name = image.import_at(span.begin)) return import(name);
  }
  if (!is_mutable_inherited(span.begin)) return bits ? Value::of(*bits, size) : Value::data(size);

  const Value written = cell != nullptr ? cell->part(span).scalar() : Value{};
  if (const Fill* fill = fill_covering({span, span.begin, true, true, true}, size)) {
    findings_.read_in_buffers[span.begin] = fill->begin;
    // Past the first few elements of an array, this may be another variable after all.
    const bool may_lie_beyond =
        bits && size >= 4 && fill->element_size != 0 && span.begin >= fill->begin + 3 * size;
    return join(join(written, Value::data(size)), may_lie_beyond ? inherited_value(*bits, size) : Value{});
  }
  findings_.note_read(span, size >= 4 ? InheritedRead::kScalar : InheritedRead::kBytes);
  if (!bits) return Value::data(size);
  if (findings_.signal_writes.first_in(span)) {
    world_.report.verdict.reads_signal_flag |= state_.phase != Phase::kSignalHandler;
    return Value::data(size);
  }
  return join(written, inherited_value(*bits, size));
}

// Whether an open write, and nothing else, may have reached these inherited bytes.
bool Memory::is_only_softly_written(Span span) {
  bool is_reached = false;
  for (auto cell = state_.cell_from(span.begin); cell != state_.cells.end() && cell->begin < span.end;
       ++cell) {
    if (!cell->is(Cell::kSoft) || !cell->is(Cell::kMaybeInitial)) return false;
    is_reached = true;
  }
  return is_reached;
}

Value Memory::load_exact(const Place& place) {
  const int size = place.size();
  if (size >= 4 && is_only_softly_written(place)) {
    const Value value = load_unwritten(place, nullptr);
    if (fill_covering(place, size) != nullptr) return size == 8 ? join(value, pointers_in(place)) : value;
    return join(value.targets == 0 ? value.with(Value::kUnsure) : value,
                size == 8 ? pointers_in(place).pointer_part() : Value{});
  }
  Value value;
  uint8_t marks = 0;
  for (uintptr_t at = place.begin; at < place.end;) {
    const auto next = state_.cell_from(at);
    const Cell* cell = next != state_.cells.end() && next->contains(at) ? &*next : nullptr;
    const uintptr_t edge = next == state_.cells.end() ? place.end : cell != nullptr ? cell->end : next->begin;
    const Span span = {at, std::min(edge, place.end)};
    const bool is_whole = span.size() == place.size();
    // A cell with an id is known to hold what an earlier load gave.
    const bool is_known =
        cell != nullptr &&
        (!cell->is(Cell::kMaybeInitial) || (is_whole && cell->value.id != 0 && cell->size() == span.size()));
    Value piece = is_known ? cell->part(span).scalar() : load_unwritten(span, cell);
    if (piece.is_nothing()) piece = Value::data(span.size());
    if (is_whole) {
      value = piece;
      marks = cell != nullptr ? cell->marks : 0;
    } else if (at == place.begin) {
      value = piece;
    } else if (const auto low = value.exact(), high = piece.exact(); low && high) {
      const int shift = 8 * (at - place.begin);
      const uint64_t bits = (*low & ((uint64_t{1} << shift) - 1)) | static_cast<uint64_t>(*high) << shift;
      value = Value::of(bits, span.end - place.begin).with(use(value).traits | use(piece).traits);
    } else {
      value = scramble(value, piece, span.end - place.begin);
    }
    at = span.end;
  }
  if (!place.is_only) return unnamed(value);
  // Naming the value lets a test of the register narrow the memory too.
  if (value.id == 0 && !value.exact() && state_.cell_at(place.begin) != nullptr) {
    const Cell* cell = state_.cell_at(place.begin);
    if (cell->end < place.end) return value;
    value.id = Universe::current().new_id();
    value.traits &= ~Value::kZeroExtended;
    state_.put({place, value, static_cast<uint8_t>(marks & ~Cell::kBlob)});
  }
  return value;
}

// Every element that the image holds at an index. Trims `place` to those that are taken to be the table.
Value Memory::load_from_table(Place& place, const Value& pointer, int size) {
  constexpr size_t kLongestTable = 1024;
  Image& image = world_.image;
  const bool has_stride = pointer.stride >= size && pointer.stride % size == 0;
  const size_t step = has_stride ? pointer.stride : size;
  if (size < 8 && (!place.is_bounded || place.size() > kLongestTable * step || size < 4))
    return Value::data(size);
  if (image.readable_from(place.begin) < place.size()) return Value::data(size);
  const bool ends_by_content = has_stride && !place.is_bounded && image.variable_at(place.begin) == nullptr;

  Value value;
  Vector<uintptr_t> targets;
  int nulls = 0;
  uintptr_t at = place.begin;
  for (; at + size <= place.end; at += step) {
    if (at >= place.begin + 4 * kLongestTable * step) {
      world_.report.object_to(place.begin, "is too large a table to follow");
      break;
    }
    ++world_.work;
    uint64_t entry = 0;
    memcpy(&entry, reinterpret_cast<const void*>(at), size);
    const bool is_address = size == 8 && Universe::current().is_address(entry);
    nulls = entry == 0 && !pointer.has(Value::kFromData) ? nulls + 1 : 0;
    if (ends_by_content && at > place.begin &&
        ((!is_address && entry != 0 && !targets.empty()) || nulls == 2))
      break;
    if (is_address || size == 4) targets.push_back(is_address ? entry : place.base + sign_extend(entry, 4));
    if (!is_address && at < place.begin + kLongestTable * step)
      value = join(value, inherited_value(entry, size));
  }
  place.end = std::min(place.end, at);
  if (value.has_number() && (!place.is_bounded || place.size() > kLongestTable * step) && !value.is_zero())
    value = Value::data(size).with(value.traits);
  if (targets.empty()) return value;
  std::ranges::sort(targets);
  targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
  const Value pointers = {.targets = Universe::current().intern(std::move(targets))};
  if (size == 8) return join(value, pointers);
  if (value.targets != 0) return value;
  value.id = Universe::current().new_id();
  table_entries_[value.id] = {place.base, pointers};
  return value;
}

std::optional<Value> Memory::table_target(const Value& table, const Value& entry) const {
  const auto found = table_entries_.find(entry.id);
  if (found == table_entries_.end() || table.exact() != found->second.first) return std::nullopt;
  return found->second.second;
}

Value Memory::pointers_in(Span span, bool is_bounded) {
  Value value;
  bool is_past_array = false;  // What lies singly beyond the part that a loop filled is another variable.
  unsigned traits = 0;
  for (auto cell = state_.cell_from(span.begin); cell != state_.cells.end() && cell->begin < span.end;
       ++cell) {
    if (cell->is(Cell::kReturnAddress) || (is_past_array && !cell->is(Cell::kSoft))) continue;
    is_past_array |= !is_bounded && cell->is(Cell::kSoft) && cell->value.targets != 0 && span.begin < kMadeUp;
    value = join(value, use(cell->value).pointer_part());
    traits |= cell->value.traits & (Value::kMaybeInherited | Value::kMaybeListener);
  }
  return join(Value::data(), value).with(traits);
}

Value Memory::load_indexed(const Place& whole, const Value& pointer, int size) {
  Place place = whole;
  const bool is_mutable = is_mutable_inherited(place.begin);
  if (is_inherited(place.begin) && !is_mutable) return load_from_table(place, pointer, size);
  Value value = size >= 4 ? pointers_in(place, place.is_bounded).resized(size) : Value::data(size);
  if (size == 4 && !value.may_point_to(kOwnDescriptor)) value = Value::data(size).with(value.traits);
  if (!is_mutable || fill_covering(place, size) != nullptr) return value;
  if (size == 1 && !pointer.has(Value::kFromData)) {
    read_on_from(place, false);
    return value;
  }
  // An array that the handler has cleared ends, at the earliest, where the clearing did.
  const Cell* first = state_.cell_at(place.begin);
  if (state_.is_written(place.begin) &&
      (first->is(Cell::kBlob) || first->size() > static_cast<size_t>(size)) && !place.is_bounded)
    return value;
  const Value initial = load_from_table(place, pointer, size);
  if (size < 8 && !place.is_bounded && world_.image.variable_at(place.begin) == nullptr) {
    place.end = std::min<uintptr_t>(place.end, place.begin + 4 * size);
  }
  read_unwritten(place);
  const auto cell = state_.cell_from(place.begin);
  const bool is_pristine = cell == state_.cells.end() || cell->begin >= place.end;
  return is_pristine && !findings_.signal_writes.first_in(place) ? initial : join(value, initial);
}

Value Memory::load(const Value& pointer, int size) {
  const Vector<Place> places = places_of(pointer, size);
  world_.path_ends |= pointer.targets == 0 && places.empty() && !world_.report.has_obstacle();
  Value value;
  for (const Place& place : places) {
    // One of several places, such as a field of the end marker of a list, may lie outside any variable.
    const Cell* cell = place.is_only ? nullptr : state_.cell_at(place.begin);
    if (cell != nullptr && cell->is(Cell::kReturnAddress)) continue;
    value = join(value, place.is_exact ? load_exact(place) : load_indexed(place, pointer, size));
    if (!place.is_exact && holds_old_error(place, false))
      value.traits |= Value::kOldError | Value::kSurelyOld;
    // A doubtful index may have picked the wrong entry of a table.
    if (place.is_exact && pointer.has(Value::kUnsure) && is_inherited(place.begin))
      value.traits |= Value::kUnsure;
  }
  if (std::ranges::any_of(pointer.bases(), is_library_memory)) {
    const Value inner = Value::pointer(pointer.may_point_to(kLookupResult) ? kLookupResult : kOpaque);
    value = join(value, size == 8 ? join(inner, pointers_in({kOpaque, kOpaque + 8})) : Value::data(size));
  }
  if (const unsigned numbers = error_numbers_at(pointer))
    value = join(value, Value::data(size).with(traits_of_errors(state_, numbers)));
  return use(look_at(value.is_nothing() ? Value::data(size) : value));
}

Value Memory::pop(uintptr_t address) {
  const Span slot = {address, address + 8};
  const auto cell = state_.cell_from(address);
  if (cell == state_.cells.end() || cell->begin >= slot.end || is_only_softly_written(slot)) {
    if (findings_.signal_writes.first_in(slot)) return load(Value::of(address), 8);
    const auto bits = is_inherited(address) ? world_.image.read(address, 8) : std::nullopt;
    return bits ? with_origin(inherited_value(*bits, 8), address) : Value::data();
  }
  if (cell->begin == address && cell->is(Cell::kPushed) && !cell->is(Cell::kMaybeInitial)) return cell->value;
  return load_exact({slot, address, true, true, true});
}

}  // namespace coshim::analysis
