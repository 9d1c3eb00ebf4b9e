// Where a handler comes back to accept: what has it changed, compared with the first connection?
//
// Compilers often copy the call (one before a loop and one at its end), so the next connection would
// natively go on from another place than the first. The two are traced to where they meet, and compared
// there.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <utility>

#include "shim/x86_64/analysis/carried.h"
#include "shim/x86_64/analysis/conditions.h"
#include "shim/x86_64/analysis/explorer.h"

namespace coshim::analysis {
namespace {

bool is_same(const Value& a, const Value& b) {
  if (a.id != 0 && a.id == b.id) return true;
  const auto bits = a.resized(8).exact();
  return bits && bits == b.resized(8).exact();
}

bool is_initial(Image& image, const Cell& cell) {
  const auto bits = image.read(cell.begin, cell.size());
  return bits && is_same(cell.scalar(), Value::number(sign_extend(*bits, cell.size()), cell.size()));
}

void note_if_changed(World& world, const Cell& cell) {
  Findings& findings = world.findings;
  SpanSet& changed = cell.is(Cell::kSoft) ? findings.softly_changed : findings.changed;
  const bool is_cleared =
      cell.is(Cell::kBlob) && cell.value.is_zero() && world.image.readable_from(cell.begin) >= cell.size();
  if (is_cleared) {
    const std::string_view bytes(reinterpret_cast<const char*>(cell.begin), cell.size());
    const size_t first = bytes.find_first_not_of('\0');
    if (first != std::string_view::npos)
      changed.add({cell.begin + first, cell.begin + bytes.find_last_not_of('\0') + 1});
  } else if (cell.is(Cell::kBlob) || !is_initial(world.image, cell)) {
    changed.add(cell);
  } else if (cell.value.origins != 0) {
    findings.copied_into[cell.begin] |= cell.value.origins;
  }
}

}  // namespace

void Explorer::learn_peer_size() {
  const AcceptSite& site = world_.site;
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  syscall(SYS_getsockname, site.listener, &address, &size);
  peer_size_ = address.ss_family == AF_INET || address.ss_family == AF_INET6 ? size : 0;
  first_peer_length_ = world_.image.read(site.peer_length, 4).value_or(0);
}

void Explorer::arrive_from_accept(const Value& result) {
  const AcceptSite& site = world_.site;
  state_.registers[kRax] = result;
  state_.registers[kRax].id = result.exact() ? 0 : kAcceptedId;
  if (site.peer_address == 0) return;
  const uint32_t most = peer_size_ != 0 ? peer_size_ : sizeof(sockaddr_un);
  memory_.fill(Value::of(site.peer_address), Value::number(std::min(most, first_peer_length_)),
               Content::kWhole);
  memory_.store(Value::of(site.peer_length),
                Value::between(peer_size_ != 0 ? most : sizeof(sa_family_t), most, 4));
}

// Code that only prepares for the loop may use registers that the loop then changes. Whether it is such code
// is known once the loop's own call of accept has been found, so its uses are set aside until then.
void Explorer::follow_first_steps() {
  uint32_t& used = world_.findings.used_origins;
  for (bool goes_on = true; goes_on;) {
    const Operation& operation = program_.at(state_.pc);
    if (operation.flow != Operation::kNext && operation.flow != Operation::kBranch)
      return alternatives_.push_back(state_);
    uint32_t& uses = first_uses_[state_.pc];
    goes_on = step(operation);
    uses |= std::exchange(used, 0);
  }
}

void Explorer::check_accept_arguments() {
  const AcceptSite& site = world_.site;
  const Value listener = library_.argument(0).resized(4);
  const auto is = [&](int position, uintptr_t bits) {
    return is_same(library_.argument(position), Value::of(bits));
  };
  if (state_.phase != Phase::kServing || listener.exact() != site.listener) {
    world_.report.object("the loop accepts on more than one listener");
  } else if (!is(1, site.peer_address) || (site.peer_address != 0 && !is(2, site.peer_length))) {
    world_.report.object("the loop gives accept a different place for each client's address");
  } else if (site.peer_address != 0) {
    // The length may differ, as long as it leaves room for the same address.
    const Value length = memory_.load(Value::of(site.peer_length), 4);
    const bool has_room = length.lo >= peer_size_ && first_peer_length_ >= peer_size_ &&
                          static_cast<int32_t>(first_peer_length_) >= 0;
    if (!has_room && length.exact() != first_peer_length_)
      world_.report.object_to(site.peer_length, kCarriesOver);
  }
}

// The one path from accept's return, up to an open question. It steps over calls.
Vector<Explorer::Moment> Explorer::trace_from(const State& start, const Value& result) {
  constexpr size_t kLongestTrace = 80;
  state_ = start;
  arrive_from_accept(result);
  Vector<uintptr_t> calls;
  Vector<Moment> trace = {{state_, calls}};
  for (; trace.size() < kLongestTrace; trace.push_back({state_, calls})) {
    const Operation& operation = program_.at(state_.pc);
    const Operand& target = operation.operands[0];
    const bool holds = can_hold(state_.flags, operation.condition);
    const bool uses_unknown_pointer =
        operation.mnemonic != ZYDIS_MNEMONIC_LEA && operation.mnemonic != ZYDIS_MNEMONIC_NOP &&
        std::ranges::any_of(operation.operands, [&](const Operand& operand) {
          return operand.kind == Operand::kMemory && operand.base != Operand::kNone &&
                 !state_.registers[operand.base].exact();
        });
    if (uses_unknown_pointer) break;
    if (operation.flow == Operation::kNext) {
      machine_.execute(operation);
      state_.pc = operation.next;
    } else if (operation.flow == Operation::kBranch &&
               holds != can_hold(state_.flags, operation.condition ^ 1)) {
      state_.pc = holds ? target.constant : operation.next;
    } else if (operation.flow == Operation::kJump && target.kind == Operand::kImmediate) {
      state_.pc = target.constant;
    } else if (operation.flow == Operation::kCall && calls.size() < 4) {
      calls.push_back(state_.pc);
      machine_.clobber_for_call();
      state_.pc = operation.next;
    } else if (operation.flow != Operation::kReturn || !leave_function()) {
      break;
    }
  }
  world_.work += trace.size() * 4;
  return trace;
}

bool Explorer::is_same_point(const State& first, const State& next) {
  if (first.pc != next.pc || first.stack_pointer() != next.stack_pointer()) return false;
  for (uint32_t number = next.frame; number != 0; number = frames_[number].parent) {
    if (world_.image.read(frames_[number].stack_pointer - 8, 8) != frames_[number].return_address)
      return false;
  }
  return true;
}

void Explorer::compare(State& first, State& next) {
  Findings& findings = world_.findings;
  const auto differs = [&](Span location) {
    findings.changed.add(location);
    findings.note_read(location, InheritedRead::kScalar);
  };
  for (size_t number = 0; number < first.registers.size(); ++number) {
    const Value& was = first.registers[number];
    const Value& is = next.registers[number];
    if (was.origins != 0) {
      const uintptr_t origin = findings.origins[std::countr_zero(was.origins)];
      if (!is_same(was, is)) findings.changed.add({origin, origin + 8});
      findings.copied_into[origin] |= is.origins;
      continue;
    }
    // A register that either way leaves undefined is dead.
    const bool is_dead = was.is_nothing() || is.is_nothing() ||
                         (number == kRax && (was.id == kAcceptedId || was.exact() == -1) !=
                                                (is.id == kAcceptedId || is.exact() == -1));
    if (!is_dead && !is_same(was, is)) differs({kRegisterFile + 8 * number, kRegisterFile + 8 * number + 8});
  }

  const AcceptSite& site = world_.site;
  const auto is_live = [&](const Cell& cell) {
    const bool is_popped =
        cell.end <= first.stack_pointer() && (cell.begin >= site.stack_pointer || !is_inherited(cell.begin));
    return cell.begin < kMadeUp && !is_popped;
  };
  for (const Cell& was : first.cells) {
    if (!is_live(was)) continue;
    const Cell* is = next.cell_at(was.begin);
    const bool is_from_accept = was.begin == site.peer_address || was.begin == site.peer_length;
    const bool agrees = is == nullptr ? was.size() <= 8 && is_initial(world_.image, was)
                                      : is->end >= was.end &&
                                            (!is->is(Cell::kMaybeInitial) || is_initial(world_.image, was)) &&
                                            is_same(was.value, is->part(was).value);
    if (!is_from_accept && !agrees) differs(was);
    next.erase(was);
  }
  for (const Cell& cell : next.cells) {
    if (is_live(cell) && is_inherited(cell.end - 1)) note_if_changed(world_, cell);
  }
}

// As if both connections went on from the same place.
void Explorer::compare_at_accept(const State& again) {
  state_ = again;
  std::erase_if(state_.cells, [](const Cell& cell) { return cell.is(Cell::kReturnAddress); });
  arrive_from_accept(Value::pointer(kOwnDescriptor));
  State next = std::exchange(state_, at_first_accept_);
  arrive_from_accept(Value::pointer(kOwnDescriptor));
  compare(state_, next);
}

// Returns the instructions that only the first connection runs.
Set<uintptr_t> Explorer::compare_where_paths_meet(const State& again, const Value& result) {
  const uint32_t used = world_.findings.used_origins;
  Vector<Moment> firsts = trace_from(at_first_accept_, result);
  world_.findings.used_origins = used;
  Vector<Moment> nexts = trace_from(again, result);
  Set<uintptr_t> passed;
  for (Moment& first : firsts) {
    const auto next = std::ranges::find_if(nexts, [&](const Moment& other) {
      return first.calls == other.calls && is_same_point(first.state, other.state);
    });
    if (next == nexts.end()) {
      passed.insert(first.state.pc);
      continue;
    }
    compare(first.state, next->state);
    if (!first.calls.empty()) compare_at_accept(again);  // What those calls read must not differ either.
    return passed;
  }
  world_.report.object_to_code(again.pc, "follows another call of accept than the first");
  return {};
}

void Explorer::come_back_to_accept() {
  if (state_.phase == Phase::kForkedChild || state_.phase == Phase::kSignalHandler) return;
  world_.findings.returns_to_accept = true;
  check_accept_arguments();
  if (!return_with({})) return;
  const State again = state_;
  Set<uintptr_t> outside_loop;
  if (is_same_point(at_first_accept_, again)) {
    compare_at_accept(again);
  } else {
    outside_loop = compare_where_paths_meet(again, Value::pointer(kOwnDescriptor));
    // A second call that only retries a failed one may handle errors with a copy of the same code.
    if (!again.accept_failed) compare_where_paths_meet(again, Value::number(-1));
  }
  for (const auto& [pc, origins] : first_uses_) {
    if (!outside_loop.contains(pc)) world_.findings.used_origins |= origins;
  }
  object_to_carried_state(world_);
}

}  // namespace coshim::analysis
