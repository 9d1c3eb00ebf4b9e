#include "shim/x86_64/analysis/memory.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

namespace coshim::analysis {
namespace {

constexpr int64_t kNullPage = 1 << 16;

bool is_library_memory(uintptr_t base) {
  return base >= kImports - kFar && region_of(base) < kFirstAllocation;
}

Value unnamed(Value value) {
  value.id = 0;
  return value;
}

}  // namespace

Value Memory::use(Value value) {
  findings_.used_origins |= value.origins;
  value.origins = 0;
  return value;
}

Value Memory::inherited_value(uint64_t bits, int size) {
  constexpr uint64_t kLikelyDescriptors = 4096;
  Value value = Value::of(bits, size);
  if (size >= 4 && bits > 2 && bits < kLikelyDescriptors && syscall(SYS_fcntl, bits, F_GETFD) >= 0) {
    value.traits |= Value::kMaybeInherited;
  }
  const uint64_t listener = world_.site.listener;
  const uint64_t bit_in_fd_set = uint64_t{1} << listener % 64;
  if (size >= 4 && bits != 0 && (bits == listener || bits == bit_in_fd_set))
    value.traits |= Value::kMaybeListener;
  // A signal handler runs at any time, so what is there now is only a hint.
  return state_.phase == Phase::kSignalHandler ? value.with(Value::kUnsure) : value;
}

Value Memory::with_origin(Value value, uintptr_t location) {
  const size_t number = std::ranges::find(findings_.origins, location) - findings_.origins.begin();
  if (number >= 8 * sizeof value.origins) {
    findings_.note_read({location, location + 8}, InheritedRead::kScalar);
    return value;
  }
  if (number == findings_.origins.size()) findings_.origins.push_back(location);
  value.origins = 1U << number;
  return value;
}

Value Memory::import(const char* name) {
  const auto found =
      std::ranges::find_if(imports_, [&](const char* known) { return strcmp(known, name) == 0; });
  const size_t number = found - imports_.begin();
  if (found == imports_.end()) imports_.push_back(name);
  return Value::pointer(kImports + number);
}

bool Memory::is_mutable_inherited(uintptr_t address) const {
  const Mapping* mapping = is_inherited(address) ? world_.image.mapping_at(address) : nullptr;
  return mapping != nullptr && mapping->writable;
}

uintptr_t Memory::limit_above(uintptr_t address) {
  if (address >= kMadeUp) return region_of(address) + kFar;
  const AcceptSite& site = world_.site;
  if (!is_inherited(address) || Span{site.stack_pointer, site.stack_end}.contains(address)) {
    for (auto cell = state_.cell_from(address); cell != state_.cells.end() && cell->begin < site.stack_end;
         ++cell) {
      if (cell->begin > address && (cell->is(Cell::kPushed) || cell->is(Cell::kReturnAddress)))
        return cell->begin;
    }
    for (const InheritedFrame& frame : world_.frames) {
      if (frame.stack_pointer - 8 > std::max(address, site.stack_pointer)) return frame.stack_pointer - 8;
    }
    return site.stack_end;
  }
  // Compilers fold the -1 of buffer[n - 1] into the buffer's address.
  const auto object = world_.image.object_at(address);
  const auto folded =
      object && object->end <= address + 2 ? world_.image.object_at(address + 2) : std::nullopt;
  const Mapping* mapping = world_.image.mapping_at(address);
  if (mapping == nullptr) return address;
  if (!object) return mapping->end;
  return std::min(folded.value_or(*object).end, mapping->writable ? UINTPTR_MAX : mapping->end);
}

Memory::Place Memory::place_at(uintptr_t base, const Value& pointer, int64_t size) {
  constexpr int64_t kBackwardsReach = 256;
  int64_t first = pointer.first;
  const int64_t last = pointer.last;
  // An index that may be negative, as far as intervals can tell, is not.
  if (first < 0 && last > 0 &&
      (first >= -2 || first > -last / 4 || last == kFar || (first == -kFar && last > 8)))
    first = 0;
  Place place{{},
              base,
              first == last && last < kFar,
              last < kFar && size < kFar,
              false,
              !pointer.has(Value::kFromData)};
  place.begin = base + (first == -kFar ? last - kBackwardsReach : first);
  place.end = base + last + size;
  if (!place.is_exact && !place.is_counted && pointer.stride > 1) place.last_row = base + last;
  if (first == -kFar) {
    const auto object = world_.image.object_at(base + last);
    place.begin =
        object ? object->begin : std::max(place.begin, std::min(state_.stack_pointer(), base + last));
  } else if (!place.is_exact || size >= kFar) {
    const Mapping* mapping = world_.image.mapping_at(place.begin);
    // Bounded reads of constants, such as the tables of ctype.h, need no symbols.
    if (!place.is_bounded || mapping == nullptr || mapping->writable) {
      place.end = std::min(place.end, limit_above(place.begin));
    }
  }
  if (!place.is_exact || !place.is_bounded) {
    // The text of a std::string is in a block of its own, or else in the 16 bytes after its pointer and
    // length.
    for (const uintptr_t text : {base, base + 16}) {
      const Cell* owner =
          pointer.bases().size() > 1 && place.begin - text < 16 ? state_.cell_at(text - 16) : nullptr;
      if (owner != nullptr && owner->value.targets != 0 &&
          std::ranges::any_of(owner->value.bases(), [&](uintptr_t other) { return other == base; }) &&
          world_.image.has_libstdcxx())
        place.end = std::min(place.end, text + 16);
    }
  }
  place.end = std::max(place.end, place.begin);
  return place;
}

Vector<Memory::Place> Memory::places_of(const Value& pointer, int64_t size) {
  Vector<Place> places;
  if (pointer.targets == 0) {
    if (!pointer.has(Value::kFromData) && pointer.has_number() &&
        Universe::current().is_address(pointer.lo)) {
      Value indexed = Value::pointer(pointer.lo);
      indexed.last = std::min(pointer.hi - pointer.lo, kFar);
      return places_of(indexed, size);
    }
    const bool is_null = pointer.lo > -kNullPage && pointer.lo < kNullPage &&
                         (pointer.hi < kNullPage || !pointer.has(Value::kFromData));
    if (!is_null) world_.report.object_to_code(state_.pc, "uses a pointer that cannot be traced");
    return places;
  }
  if (pointer.has(Value::kFromDescriptor) && pointer.first != pointer.last) {
    world_.report.object_to(pointer.bases()[0], "is indexed by descriptor number");
  }
  for (const uintptr_t base : pointer.bases()) {
    if (region_of(base) == kLookupResult && state_.lookup_is_stale) {
      world_.report.object(
          "the result of gethostbyname, getpwnam or their like is kept while the handler waits");
    }
    if (is_library_memory(base)) continue;
    places.push_back(place_at(base, pointer, size));
    places.back().is_only = pointer.bases().size() == 1 && !Universe::current().is_repeated(base);
  }
  return places;
}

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
  targets.erase(std::ranges::unique(targets).begin(), targets.end());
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
    // A doubtful index may have picked the wrong entry of a table.
    if (place.is_exact && pointer.has(Value::kUnsure) && is_inherited(place.begin))
      value.traits |= Value::kUnsure;
  }
  if (std::ranges::any_of(pointer.bases(), is_library_memory)) {
    const Value inner = Value::pointer(pointer.may_point_to(kLookupResult) ? kLookupResult : kOpaque);
    value = join(value, size == 8 ? join(inner, pointers_in({kOpaque, kOpaque + 8})) : Value::data(size));
  }
  return use(value.is_nothing() ? Value::data(size) : value);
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
    old.marks &= ~Cell::kSoft;
  }
  fill_gap(cell.end);
  for (const Cell& gap : added) state_.put(gap);
}

void Memory::write(const Place& place, const Cell& cell) {
  if (is_inherited(place.begin)) findings_.written.add(place);
  place.is_only ? state_.put(cell) : blend(cell);
}

void Memory::smear(const Place& place, const Value& value, int element_size) {
  if (place.size() == 0) return;
  if (is_inherited(place.begin)) {
    OpenWrite& open = findings_.open_writes[place.begin];
    open.limit = std::max(open.limit, place.end);
    open.element_sizes |= element_size;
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
      const bool goes_on =
          before != nullptr && before->size() == value.width && !before->is(Cell::kMaybeInitial);
      if ((value.width == 1 || is_element) && place.is_only && !state_.is_written(place.begin) && !goes_on)
        state_.toggle_buffer(place.begin);
    }
    write(place, {place, value, static_cast<uint8_t>(marks & ~Cell::kBlob)});
  }
}

}  // namespace coshim::analysis
