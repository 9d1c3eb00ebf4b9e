#include "shim/x86_64/analysis/memory.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "shim/x86_64/analysis/error_numbers.h"

namespace coshim::analysis {
namespace {

constexpr int64_t kNullPage = 1 << 16;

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

// The text of a std::string is in a block of its own, or else in the 16 bytes after its pointer and length.
uintptr_t Memory::end_of_short_text(uintptr_t base) {
  const Cell* owner = state_.cell_at(base - 16);
  const bool is_short_text = owner != nullptr && std::ranges::binary_search(owner->value.bases(), base) &&
                             owner->value.first == 0 && owner->value.bases().size() > 1;
  return is_short_text && world_.image.has_libstdcxx() ? base + 16 : UINTPTR_MAX;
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
  if (pointer.bases().size() > 1) place.end = std::min(place.end, end_of_short_text(base));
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
    world_.sees_old_error |= base == kOldErrorText;
    if (is_library_memory(base) ||
        (pointer.first == pointer.last && error_numbers_at(base + pointer.first) != 0))
      continue;
    const Place place = place_at(base, pointer, size);
    if (place.is_exact && size <= 8 && static_cast<int64_t>(place.size()) < size) continue;
    places.push_back(place);
    places.back().is_only = pointer.bases().size() == 1 && !Universe::current().is_repeated(base);
  }
  return places;
}

}  // namespace coshim::analysis
