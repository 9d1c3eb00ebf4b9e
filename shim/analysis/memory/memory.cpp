// Where an access lies, and the blocks and frames that come and go.
#include "shim/analysis/memory/memory.h"

#include <cerrno>
#include <cstring>

namespace coshim::analysis {
namespace {

constexpr Wide kNullPage = 4096;

}  // namespace

void Memory::refuse_unset(uintptr_t location) {
  const bool is_register = region_around(kRegisters).contains(location);
  world_.report.refuse_data(location, is_register || world_.outlives_connection(location)
                                          ? "may carry over from one connection to the next"
                                          : "may be read before this connection has set it");
}

Value Memory::use(const Value& value) {
  if (!value.is_unset()) return value;
  const auto location = static_cast<uintptr_t>(value.constant);
  refuse_unset(location);
  world_.findings.carried.add({location, location + unset_sizes_[location]});
  return facts_.anything(value.width);
}

// Compilers ask for errno's address once, which may be before the loop.
Value Memory::resolved(const Value& address) {
  return address.is(reinterpret_cast<uintptr_t>(&errno)) ? kErrno : address;
}

// The program crashes there, as it would natively.
void Memory::assume_not_null(const Value& address) {
  const Intervals set = facts_.possible(address);
  const auto real =
      std::ranges::find_if(set, [](const Interval& part) { return part.lo < 0 || part.hi >= kNullPage; });
  if (real == set.end()) {
    world_.path_ends = true;
  } else if (real != set.begin()) {
    world_.path_ends |= !facts_.assume_at_most(kNullPage, address);
  }
}

Vector<Memory::Place> Memory::places_of(const Value& address, const Value& length) {
  Vector<Place> places;
  const Wide longest = facts_.highest(length);
  if (longest <= 0) return places;
  const Wide highest_end = facts_.highest(address + length);
  for (const Interval& part : facts_.possible(address)) {
    if (part.lo >= 0 && part.hi < kNullPage) continue;
    const auto begin = static_cast<uintptr_t>(part.lo);
    const Wide end = std::max(part.lo, std::min(part.hi + longest, highest_end));
    const Span area = part.lo < 0 || part.lo > max_of(8)     ? Span{}
                      : begin < kMadeUp                      ? world_.image.area_at(begin)
                      : begin >= region_around(kErrno).begin ? region_around(begin)
                                                             : Span{};
    const auto error = reinterpret_cast<uintptr_t>(&errno);
    if (!area.contains(begin) || (begin < error + sizeof errno && end > error)) {
      world_.report.refuse_code(state_.pc, "uses a pointer that cannot be traced");
    } else if (end > area.end) {
      world_.report.refuse_data(begin, "is used to an extent that cannot be told");
    } else {
      places.push_back({{begin, static_cast<uintptr_t>(end)}, static_cast<uintptr_t>(part.hi), part.stride});
    }
  }
  return places;
}

Value Memory::allocate() {
  Vector<uintptr_t> path;
  for (const Call& call : state_.calls) path.push_back(call.return_address);
  const uintptr_t next = kFirstBlock + blocks_.size() * kRegionSize;
  const uintptr_t block = blocks_.try_emplace(std::move(path), next).first->second;
  const Span area = region_around(block);
  state_.forget(area);
  const auto cut_off = [&](Value& value) {
    if (value.is_unset() || facts_.rough(value).hi < area.begin) return;
    if (std::ranges::any_of(facts_.possible(value), [&](const Interval& part) {
          return part.lo >= area.begin && part.lo < area.end;
        }))
      value = facts_.anything();
  };
  std::ranges::for_each(state_.registers, cut_off);
  for (Cell& cell : state_.cells) cut_off(cell.value);
  state_.put({block, Mark::kEnd, block, block});  // Keeps this path apart from those without the block.
  return block;
}

void Memory::discard_stack_below(uintptr_t stack_pointer) {
  const uintptr_t at_accept = world_.site.stack_pointer;
  state_.forget({world_.image.area_at(at_accept).begin, stack_pointer});
  // The frames of accept's wrappers are gone too, and callees will write there.
  for (SpanSet* set : {&state_.dirty, &state_.stale, &world_.findings.written})
    set->add({at_accept, stack_pointer});
}

Value Memory::import(const char* name) {
  const auto found =
      std::ranges::find_if(imports_, [&](const char* known) { return strcmp(known, name) == 0; });
  const size_t number = found - imports_.begin();
  if (found == imports_.end()) imports_.push_back(name);
  return kImports + number;
}

}  // namespace coshim::analysis
