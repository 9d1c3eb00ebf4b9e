#include "shim/x86_64/analysis/state.h"

#include <utility>

#include "shim/x86_64/analysis/arithmetic.h"

namespace coshim::analysis {
namespace {

// Joins values, or widens them, and remembers whether any grew.
struct Joiner {
  bool widens;
  std::optional<int64_t> likely_bound;
  bool changed = false;

  void operator()(Value& value, const Value& other) {
    if (value == other) return;
    const Value joined = widens ? widen(value, other, likely_bound) : join(value, other);
    changed |= joined != value;
    value = joined;
  }

  // Both cover the same span.
  Cell both(Cell cell, const Cell& other) {
    if (cell.is(Cell::kBlob) && !other.is(Cell::kBlob)) cell.value = cell.scalar();
    (*this)(cell.value, cell.is(Cell::kBlob) && other.is(Cell::kBlob) ? other.value : other.scalar());
    const uint8_t marks = (cell.marks & other.marks) | ((cell.marks | other.marks) & Cell::kMaybeInitial);
    changed |= marks != cell.marks;
    cell.marks = marks;
    return cell;
  }

  Cell alone(Cell cell, bool is_new) {
    const bool weakens = is_inherited(cell.begin) && !cell.is(Cell::kMaybeInitial);
    changed |= is_new || weakens || cell.value.id != 0;
    if (weakens) cell.marks |= Cell::kMaybeInitial;
    cell.value.id = 0;
    return cell;
  }

  // Once a loop has settled, both have cells in the same places, and nothing need be copied.
  void operator()(Vector<Cell>& ours, const Vector<Cell>& theirs) {
    auto a = ours.begin();
    auto b = theirs.begin();
    for (; a != ours.end() && b != theirs.end() && a->begin == b->begin && a->end == b->end; ++a, ++b) {
      if (!(*a == *b)) *a = both(*a, *b);
    }
    if (a == ours.end() && b == theirs.end()) return;
    const Vector<Cell> rest = merge({a, ours.end()}, {b, theirs.end()});
    ours.erase(a, ours.end());
    ours.insert(ours.end(), rest.begin(), rest.end());
  }

  Vector<Cell> merge(std::span<const Cell> ours, std::span<const Cell> theirs) {
    constexpr Span kNone = {UINTPTR_MAX, UINTPTR_MAX};
    Vector<Cell> cells;
    cells.reserve(std::max(ours.size(), theirs.size()));
    uintptr_t done = 0;
    for (auto a = ours.begin(), b = theirs.begin(); a != ours.end() || b != theirs.end();) {
      if (a != ours.end() && b != theirs.end() && a->begin >= done && *a == *b) {  // Most are.
        done = a->end;
        cells.push_back(*a++);
        ++b;
        continue;
      }
      const Span left = a != ours.end() ? Span{std::max(a->begin, done), a->end} : kNone;
      const Span right = b != theirs.end() ? Span{std::max(b->begin, done), b->end} : kNone;
      if (left.begin < right.begin) {
        cells.push_back(alone(a->part({left.begin, std::min(left.end, right.begin)}), false));
      } else if (right.begin < left.begin) {
        cells.push_back(alone(b->part({right.begin, std::min(right.end, left.begin)}), true));
      } else {
        cells.push_back(both(a->part(common(left, right)), b->part(common(left, right))));
      }
      done = cells.back().end;
      if (left.end <= done) ++a;
      if (right.end <= done) ++b;
    }
    return cells;
  }
};

}  // namespace

Cell Cell::blob(Span span, const Value& value, unsigned marks) {
  Value element = value.pointer_part();
  if (value.has_number())
    element = join(element, value.lo == 0 && value.hi == 0 ? Value::number(0) : Value::data());
  return {span, element.with(value.traits & ~(Value::kDirtyAbove | Value::kUnsure)),
          static_cast<uint8_t>(marks | kBlob)};
}

Cell Cell::part(Span span) const {
  if (is(kBlob) || span.size() == size()) return {span, value, marks};
  const int width = span.size();
  if (value.has(Value::kUnsure))
    return {span, scramble(value, {}, width), static_cast<uint8_t>(marks & (kMaybeInitial | kSoft))};
  const auto bits = value.targets == 0 ? value.exact() : std::nullopt;
  Value piece =
      bits ? Value::number(sign_extend(*bits >> 8 * (span.begin - begin), width), width).with(value.traits)
      : span.begin == begin ? value.resized(width)
                            : scramble(value, {}, width);
  piece.id = 0;
  piece.origins = value.origins;
  return {span, piece, static_cast<uint8_t>(marks & (kMaybeInitial | kSoft))};
}

Value Cell::scalar() const { return is(kBlob) ? value.resized(size()) : value; }

Vector<Cell>::iterator State::cell_from(uintptr_t address) {
  return std::ranges::upper_bound(cells, address, {}, &Cell::end);
}

Cell* State::cell_at(uintptr_t address) {
  const auto cell = cell_from(address);
  return cell != cells.end() && cell->contains(address) ? &*cell : nullptr;
}

bool State::is_written(uintptr_t address) {
  const Cell* cell = cell_at(address);
  return cell != nullptr && !cell->is(Cell::kMaybeInitial);
}

std::span<Cell> State::isolate(Span span) {
  for (const uintptr_t edge : {span.begin, span.end}) {
    const auto cell = cell_from(edge);
    if (cell == cells.end() || cell->begin >= edge) continue;
    const Cell lower = cell->part({cell->begin, edge});
    *cell = cell->part({edge, cell->end});
    cells.insert(cell, lower);
  }
  return {cell_from(span.begin), cell_from(span.end)};
}

void State::erase(Span span) {
  const size_t count = isolate(span).size();
  const auto first = cell_from(span.begin);
  cells.erase(first, first + count);
}

void State::put(const Cell& cell) {
  const auto old = cell_from(cell.begin);
  if (old != cells.end() && old->begin == cell.begin && old->end == cell.end) {
    *old = cell;
  } else if (cell.size() != 0) {
    erase(cell);
    cells.insert(cell_from(cell.begin), cell);
  }
}

void State::set_written(Span span, bool written) {
  if (is_written(span.begin) != written) toggle_buffer(span.begin);
  for (Cell& cell : isolate(span)) {
    cell.marks =
        written ? cell.marks & ~(Cell::kMaybeInitial | Cell::kSoft) : cell.marks | Cell::kMaybeInitial;
    cell.value.id = 0;
  }
}

void State::toggle_buffer(uintptr_t begin) {
  buffers_begun ^= std::rotl(begin * 0x9e3779b97f4a7c15, 23) * begin;
}

void State::narrow(const Value& value) {
  if (value.id == 0) return;
  accept_failed |= value.id == kAcceptedId && value.targets == 0;
  const auto update = [&](Value& copy) {
    if (copy.id != value.id) return;
    if (copy.has(Value::kZeroExtended) != value.has(Value::kZeroExtended) &&
        (value.lo < 0 || value.hi > max_of(4)))
      return;
    copy.lo = value.has_number() ? std::max(value.lo, min_of(copy.width)) : 1;
    copy.hi = value.has_number() ? std::min(value.hi, max_of(copy.width)) : 0;
    copy.first = value.first;
    copy.last = value.last;
    copy.targets = value.targets;
    copy.stride = value.stride;
  };
  for (Value& copy : registers) update(copy);
  for (Cell& cell : cells) update(cell.value);
  for (Fill& fill : fills) fill.terminated |= fill.last_stored == value.id && value.is_zero();
  update(flags.left);
  update(flags.right);

  if (sum.operand_id == value.id && value.targets == 0 && value.width == sum.other_operand.width) {
    Value total = sum.other_operand + value;
    total.id = std::exchange(sum, {}).id;
    if (total.targets == 0) narrow(total);
  }

  std::erase_if(promises, [&](const Promise& promise) {
    if (promise.id != value.id || value.has(Value::kZeroExtended)) return false;
    const bool kept = !value.has_number() || value.lo >= promise.needed;
    const bool broken = value.targets == 0 && value.hi < promise.needed;
    if (promise.presumed ? broken : kept) set_written(promise.span, kept);
    return kept || broken;
  });
}

bool State::absorb(const State& other, bool widens) {
  Joiner joiner{widens, other.likely_bound};
  for (size_t i = 0; i < registers.size(); ++i) joiner(registers[i], other.registers[i]);
  joiner(cells, other.cells);
  likely_bound = other.likely_bound;
  sum = {};

  if (flags.kind != other.flags.kind || flags.left.width != other.flags.left.width) {
    joiner.changed |= flags.kind != Comparison::kUnknown;
    flags = {};
  } else if (flags.kind != Comparison::kUnknown) {
    joiner(flags.left, other.flags.left);
    joiner(flags.right, other.flags.right);
  }

  for (const Fill& fill : other.fills) {
    const auto ours = std::ranges::find_if(fills, [&](const Fill& candidate) {
      return candidate.begin == fill.begin && candidate.has_capacity == fill.has_capacity;
    });
    joiner.changed |= ours == fills.end() || fill.end > ours->end || fill.terminated > ours->terminated;
    if (ours == fills.end()) {
      fills.push_back(fill);
    } else {
      ours->end = std::max(ours->end, fill.end);
      ours->terminated |= fill.terminated;
    }
  }
  std::erase_if(promises, [&](const Promise& promise) {
    return std::ranges::find(other.promises, promise.id, &Promise::id) == other.promises.end();
  });
  joiner.changed |= other.lookup_is_stale > lookup_is_stale || other.accept_failed < accept_failed;
  joiner.changed |= other.is_unwinding < is_unwinding || other.freed_in_unwinding > freed_in_unwinding;
  joiner.changed |= (other.old_errors & ~old_errors) != 0;
  old_errors |= other.old_errors;
  is_unwinding &= other.is_unwinding;
  freed_in_unwinding = std::max(freed_in_unwinding, other.freed_in_unwinding);
  accept_failed &= other.accept_failed;
  lookup_is_stale |= other.lookup_is_stale;
  return joiner.changed;
}

}  // namespace coshim::analysis
