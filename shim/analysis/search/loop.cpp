// The loop: whatever a handler has changed when it comes back to accept is unset for the next one.
//
// The loop is explored from the process as it is, and then again with the changes unset, until there are no
// new ones. A use of something unset is state that carries over.
//
// Compilers often copy the call of accept (one before a loop and one at its end), so the next connection
// would natively go on from another place than the first. The two are traced to where they meet, and
// compared there.
#include <sys/socket.h>
#include <sys/un.h>

#include "shim/analysis/search/explorer.h"

namespace coshim::analysis {
namespace {

constexpr uint32_t kFlags = 1 << 16;

bool is_same(State& first, const Value& a, State& next, const Value& b) {
  if (a.is_unset()) return true;
  const auto set_of = [](State& state, const Value& value) {
    return hull_of(state.facts.possible(state.facts.view(value, Sign::kUnsigned)));
  };
  const Interval was = set_of(first, a);
  const Interval is = set_of(next, b);
  // Just after accept, the only descriptor in a trace is the new client's.
  const bool is_client =
      was.handle == Handle::kClient && is.handle == Handle::kClient && b.factor_of(next.client_symbol) == 1;
  return !b.is_unset() && (a.width == b.width || std::min(a.width, b.width) >= 4) &&
         (is_client || (was.lo == was.hi && is.lo == is.hi && was.lo == is.lo));
}

}  // namespace

void Explorer::explore_loop() {
  do {
    has_new_changes_ = false;
    machine_.start_after_accept();
    const State start = state_;
    for (const bool succeeds : {false, true}) {
      first_traces_[succeeds] = trace(start, succeeds, true);
      alternatives_.push_back(first_traces_[succeeds].back());
    }
    run();
  } while (has_new_changes_ && !must_stop());
}

void Explorer::finish_accept(bool succeeds) {
  const AcceptSite& site = world_.site;
  state_.history = succeeds ? kActsOnInput | kAwaitsRequest : 0;
  state_.phase = succeeds ? Phase::kServing : Phase::kAcceptFailed;
  machine_.set_result(succeeds ? library_.new_handle(Handle::kClient) : library_.fail());
  state_.client_symbol = state_.registers[kResult].slots[0].symbol;
  if (!succeeds || site.peer_address == 0) return;
  const uint64_t room = world_.image.read(site.peer_length, 4).value_or(0);
  const uint64_t size = world_.peer_size;
  if (size == 0) memory_.may_write(site.peer_address, std::min(room, sizeof(sockaddr_storage)));
  memory_.write(site.peer_address, std::min(room, std::max(size, sizeof(sa_family_t))));
  if (room >= sizeof(sa_family_t)) memory_.store(site.peer_address, Value(world_.peer_family).truncated(2));
  memory_.store(site.peer_length,
                (size != 0 ? size : state_.facts.between(0, sizeof(sockaddr_storage))).truncated(4));
}

// The runtime repeats the first call.
void Explorer::check_accept_arguments() {
  const AcceptSite& site = world_.site;
  if (state_.phase >= Phase::kAlone || !library_.integer(0).is(site.listener)) {
    world_.report.refuse("the loop accepts on more than one listener");
  } else if (!library_.word(1).is(site.peer_address) ||
             (site.peer_address != 0 && !library_.word(2).is(site.peer_length))) {
    world_.report.refuse("the loop gives accept a different place for each client's address");
  } else if (site.peer_address != 0) {
    // The length may differ, as long as it leaves room for the same address.
    const Wide first = sign_extend(world_.image.read(site.peer_length, 4).value_or(0), 4);
    const Value length = state_.facts.view(memory_.load(site.peer_length, 4), Sign::kSigned);
    // One that the loop leaves alone is the first, or what accept wrote.
    const bool has_room =
        world_.peer_size != 0 && first >= world_.peer_size &&
        (length.is_unset() ? state_.phase == Phase::kAcceptFailed &&
                                 !state_.dirty.first_in({site.peer_length, site.peer_length + 4})
                           : state_.facts.lowest(length) >= world_.peer_size);
    if (!has_room && !length.is(first)) memory_.use(Value::unset(site.peer_length));
  }
}

// Takes one step if there is no doubt where it leads, and it is not a call.
bool Explorer::step_surely() {
  const Operation& operation = program_.at(state_.pc);
  const auto target = static_cast<uintptr_t>(operation.operands[0].constant);
  if (operation.flow == Operation::kNext) {
    machine_.execute(operation);
    state_.pc = operation.next;
  } else if (operation.flow == Operation::kBranch) {
    const Facts before = state_.facts;
    const bool may_hold = machine_.assume(operation, true);
    state_.facts = before;
    const bool may_fail = machine_.assume(operation, false);
    state_.facts = before;
    if (may_hold == may_fail) return false;
    state_.pc = may_hold ? target : operation.next;
  } else if (operation.flow == Operation::kJump && operation.operands[0].kind == Operand::kImmediate) {
    state_.pc = target;
  } else {
    return operation.flow == Operation::kReturn && leave_function();
  }
  return !world_.path_ends;
}

// The states from just before accept's effects up to the first call or open question.
Vector<State> Explorer::trace(const State& start, bool succeeds, bool is_first) {
  constexpr size_t kLongestTrace = 48;
  Vector<State> states;
  state_ = start;
  world_.path_ends = false;
  do {
    if (const auto found = changes_.find(std::pair(succeeds || states.empty(), states.size()));
        is_first && found != changes_.end()) {
      for (const Span span : found->second.memory) {
        state_.forget(span);
        state_.stale.add(span);
      }
      for (size_t i = 0; i < state_.registers.size(); ++i) {
        if ((found->second.registers >> i & 1) != 0) state_.registers[i] = unset_register(i);
      }
      if ((found->second.registers & kFlags) != 0) state_.flags = {};
    }
    states.push_back(state_);
    if (states.size() == 1) finish_accept(succeeds);
  } while (states.size() == 1 || (states.size() < kLongestTrace && step_surely()));
  work_ += 8 * states.size();
  return states;
}

bool Explorer::is_same_point(const State& first, const State& next) {
  return first.pc == next.pc && stack_pointer_of(first) == stack_pointer_of(next) &&
         std::ranges::all_of(next.calls, [&](const Call& call) {
           return world_.image.read(call.stack_pointer - 8, 8) == call.return_address;
         });
}

void Explorer::compare(State& first, State& next, Changes& changes) {
  uint32_t registers = 0;
  for (size_t i = 0; i < first.registers.size(); ++i)
    registers |= uint32_t{!is_same(first, first.registers[i], next, next.registers[i])} << i;
  if (!first.flags.left.is_unset() &&
      (first.flags.kind != next.flags.kind || !is_same(first, first.flags.left, next, next.flags.left) ||
       !is_same(first, first.flags.right, next, next.flags.right)))
    registers |= kFlags;

  SpanSet memory = next.dirty;
  memory.add(next.stale);
  memory.add(first.dirty);
  for (const Cell& cell : first.cells) memory.add(cell);
  const AcceptSite& site = world_.site;
  for (const Cell& was : first.cells) {
    const Cell* is = next.cell_at(was.begin);
    if (is == nullptr || is->begin != was.begin || is->end != was.end || is->kind != was.kind) continue;
    const bool is_from_accept = was.begin == kErrno || (was.kind == Cell::kData &&
                                                        was.begin == site.peer_address + sizeof(sa_family_t));
    if (is_from_accept || (was.kind == Cell::kValue && is_same(first, was.value, next, is->value)))
      memory.remove(was);
  }
  // What has been put back, as when a buffer is cleared for the next client.
  for (const Cell& cell : next.cells) {
    if (!cell.byte_at(cell.begin) || !memory.first_in(cell)) continue;
    uintptr_t at = cell.begin;
    while (at < cell.end && memory_.byte_at(first, at) == cell.byte_at(at)) ++at;
    if (at == cell.end || cell.kind == Cell::kZeros) memory.remove({cell.begin, at});
  }
  has_new_changes_ |= (registers & ~changes.registers) != 0 || !changes.memory.covers(memory);
  changes.registers |= registers;
  changes.memory.add(memory);
}

void Explorer::come_back_to_accept() {
  world_.findings.returns_to_accept = true;
  check_accept_arguments();
  machine_.set_result(unset_register(kResult));
  state_.forget(region_around(kErrno));
  if (!leave_function()) return;
  State again = state_;
  if (is_same_point(first_traces_[true][0], again))
    return compare(first_traces_[true][0], again, changes_[{true, 0}]);
  for (const bool succeeds : {false, true}) {
    Vector<State>& firsts = first_traces_[succeeds];
    Vector<State> nexts = trace(again, succeeds, false);
    size_t place = 1;
    auto next = nexts.end();
    for (; place < firsts.size(); ++place) {
      next = std::find_if(nexts.begin() + 1, nexts.end(),
                          [&](const State& state) { return is_same_point(firsts[place], state); });
      if (next != nexts.end()) break;
    }
    if (next == nexts.end())
      return world_.report.refuse_code(again.pc, "follows another call of accept than the first");
    compare(firsts[place], *next, changes_[{succeeds, place}]);
  }
}

}  // namespace coshim::analysis
