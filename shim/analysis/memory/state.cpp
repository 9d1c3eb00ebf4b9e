#include "shim/analysis/memory/state.h"

#include "shim/analysis/values/value_joiner.h"

namespace coshim::analysis {
namespace {

bool operator==(const Span& a, const Span& b) { return a.begin == b.begin && a.end == b.end; }

// Returns whether `ours` has lost something.
bool match_widths(Facts& our_facts, Value& ours, Facts& their_facts, Value& theirs) {
  if (ours.width == theirs.width || ours.is_unset() || theirs.is_unset()) return false;
  const bool is_ours_wider = ours.width > theirs.width;
  Value& wide = is_ours_wider ? ours : theirs;
  Value& narrow = is_ours_wider ? theirs : ours;
  const Interval bounds = (is_ours_wider ? our_facts : their_facts).rough(wide);
  if (narrow.width < 4 || (bounds.lo >= 0 && bounds.hi < modulus(4))) {
    wide = wide.truncated(narrow.width);
    return is_ours_wider;
  }
  narrow = (is_ours_wider ? their_facts : our_facts).view(narrow, Sign::kUnsigned);
  return !is_ours_wider;
}

// Leaves both with cells of the same kinds in the same places. Returns whether `ours` has lost something.
bool match_cells(State& ours, State& theirs) {
  Vector<Cell> our_cells;
  Vector<Cell> their_cells;
  bool has_lost = false;
  auto other = theirs.cells.begin();
  for (const Cell& cell : ours.cells) {
    size_t matched = 0;
    for (; other != theirs.cells.end() && other->begin < cell.end; ++other) {
      if (const Span span = common(cell, *other); span.size() != 0) {
        Cell a = cell.part(span);
        Cell b = other->part(span);
        has_lost |= cell.kind == Cell::kValue && span.size() != cell.size();
        matched += span.size();
        for (Cell* one : {&a, &b}) {
          if (a.kind != b.kind && one->kind == Cell::kZeros && span.size() <= 8 &&
              (a.kind == Cell::kValue || b.kind == Cell::kValue))
            *one = {span, Cell::kValue, Value(0).truncated(static_cast<int>(span.size()))};
        }
        if (a.kind != b.kind) {
          has_lost |= !a.is_unset() && (a.kind != Cell::kData || b.is_unset());
          a = b = a.is_unset() ? a : b.is_unset() ? b : Cell{span};
        }
        our_cells.push_back(a);
        their_cells.push_back(b);
      }
      if (other->end > cell.end) break;
    }
    has_lost |= matched != cell.size() && !cell.is_unset();
  }
  ours.cells = std::move(our_cells);
  theirs.cells = std::move(their_cells);
  return has_lost;
}

// Likewise. A buffer that one path has not written has its end at its start.
bool match_marks(State& ours, State& theirs) {
  bool has_lost = false;
  for (auto [from, to] : {std::pair(&ours, &theirs), std::pair(&theirs, &ours)}) {
    const size_t dropped = std::erase_if(from->marks, [to = to](const Mark& mark) {
      return mark.kind != Mark::kEnd && to->find_mark(mark.start, mark.kind) == nullptr;
    });
    has_lost |= from == &ours && dropped != 0;
    for (const Mark& mark : from->marks) {
      if (to->find_mark(mark.start, mark.kind) == nullptr)
        to->put({mark.start, mark.kind, mark.start, mark.start});
    }
  }
  for (size_t i = 0; i < ours.marks.size(); ++i) {
    has_lost |= theirs.marks[i].limit > ours.marks[i].limit;
    ours.marks[i].writer = std::max(ours.marks[i].writer, theirs.marks[i].writer);
    ours.marks[i].limit = std::max(ours.marks[i].limit, theirs.marks[i].limit);
  }
  return has_lost;
}

}  // namespace

std::optional<uint8_t> Cell::byte_at(uintptr_t address) const {
  if (kind == kZeros) return 0;
  if (kind != kValue || !value.is_constant()) return std::nullopt;
  return static_cast<uint8_t>(value.constant >> 8 * (address - begin));
}

Cell Cell::part(Span span) const {
  if (kind != kValue || span == *this) return {span, kind, value};
  const int width = static_cast<int>(span.size());
  if (value.is_constant())
    return {span, kValue, Value(value.constant >> 8 * (span.begin - begin)).truncated(width)};
  return value.is_unset() || span.begin == begin ? Cell{span, kValue, value.truncated(width)} : Cell{span};
}

Vector<Cell>::iterator State::cell_from(uintptr_t address) {
  return std::ranges::upper_bound(cells, address, {}, &Cell::end);
}

const Cell* State::cell_at(uintptr_t address) {
  const auto cell = cell_from(address);
  return cell != cells.end() && cell->contains(address) ? &*cell : nullptr;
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

void State::put(const Cell& cell) {
  if (cell.size() == 0) return;
  const auto count = std::ssize(isolate(cell));
  const auto first = cell_from(cell.begin);
  if (count == 0) return void(cells.insert(first, cell));
  *first = cell;
  cells.erase(first + 1, first + count);
}

void State::forget(Span span) {
  const auto count = std::ssize(isolate(span));
  const auto first = cell_from(span.begin);
  cells.erase(first, first + count);
  std::erase_if(marks, [&](const Mark& mark) {
    return span.contains(mark.start) ||
           common({mark.start, mark.limit + (mark.kind != Mark::kEnd)}, span).size() != 0;
  });
}

Mark* State::find_mark(uintptr_t start, Mark::Kind kind) {
  const auto found = std::ranges::find(marks, std::pair(start, kind), &Mark::key);
  return found != marks.end() ? &*found : nullptr;
}

void State::put(const Mark& mark) {
  if (Mark* old = find_mark(mark.start, mark.kind)) return void(*old = mark);
  marks.insert(std::ranges::lower_bound(marks, mark.key(), {}, &Mark::key), mark);
}

int State::distance_to(const State& other) const {
  int distance = 0;
  for (auto [one, another] : {std::pair(this, &other), std::pair(&other, this)}) {
    for (const Mark& mark : one->marks)
      distance += mark.kind != Mark::kLatestNul &&
                  !std::ranges::binary_search(another->marks, mark.key(), {}, &Mark::key);
  }
  return distance;
}

bool State::absorb(State other, bool closes_loop) {
  State joint = *this;
  bool has_lost = match_cells(joint, other);
  has_lost |= match_marks(joint, other);
  has_lost |= (other.history & ~history) != 0 || !dirty.covers(other.dirty) || !stale.covers(other.stale);
  joint.history |= other.history;
  joint.dirty.add(other.dirty);
  joint.stale.add(other.stale);

  ValueJoiner joiner(joint.facts, other.facts, closes_loop);
  for (size_t i = 0; i < registers.size(); ++i) {
    has_lost |= match_widths(joint.facts, joint.registers[i], other.facts, other.registers[i]);
    joiner.add(joint.registers[i], other.registers[i]);
  }
  for (size_t i = 0; i < joint.cells.size(); ++i) {
    if (joint.cells[i].kind == Cell::kValue) joiner.add(joint.cells[i].value, other.cells[i].value);
  }
  for (size_t i = 0; i < joint.marks.size(); ++i)
    joiner.add(joint.marks[i].position, other.marks[i].position,
               {joint.marks[i].start, joint.marks[i].limit});
  if (flags.kind != other.flags.kind || flags.left.width != other.flags.left.width) {
    has_lost |= flags.kind != Comparison::kUnknown;
    if (flags.kind == Comparison::kEquality || other.flags.kind == Comparison::kEquality) other.flags = {};
    joint.flags.kind = Comparison::kUnknown;
  }
  joiner.add(joint.flags.left, other.flags.left);
  joiner.add(joint.flags.right, other.flags.right);

  if (!joiner.finish() && !has_lost) return false;
  *this = std::move(joint);
  return true;
}

}  // namespace coshim::analysis
