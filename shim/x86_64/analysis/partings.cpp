#include "shim/x86_64/analysis/partings.h"

#include <utility>

namespace coshim::analysis {
namespace {

// Nothing unless the instruction is a call or jump that has room for another target.
std::optional<Parting> parting_at(uintptr_t pc, const Operation& operation) {
  const Operand& target = operation.operands[0];
  const bool is_through_slot =
      target.kind == Operand::kMemory && target.base == Operand::kNone && target.index == Operand::kNone;
  if ((operation.flow != Operation::kCall && operation.flow != Operation::kJump) ||
      operation.next - pc < Parting::kShortest || (target.kind != Operand::kImmediate && !is_through_slot))
    return std::nullopt;
  return Parting{.address = pc,
                 .target = static_cast<uintptr_t>(target.constant),
                 .length = static_cast<uint8_t>(operation.next - pc),
                 .is_call = operation.flow == Operation::kCall,
                 .is_through_slot = is_through_slot};
}

}  // namespace

void Partings::pass(bool enters_function) {
  State& state = world_.state;
  if (state.phase != Phase::kServing) return;
  const auto [entry, is_new] = numbers_.try_emplace({state.pc, state.frame}, nodes_.size());
  if (is_new) nodes_.push_back({state.pc});
  Vector<uint32_t>& predecessors = nodes_[entry->second].predecessors;
  if (std::ranges::count(predecessors, state.node) == 0) predecessors.push_back(state.node);
  state.node = entry->second;
  nodes_[state.node].enters_function |= enters_function;
}

void Partings::note_service() {
  nodes_[world_.state.node].leads_to_service |= world_.state.phase == Phase::kServing;
}

// Only the oldest connection can find that accept has failed.
void Partings::note_deed() {
  const State& state = world_.state;
  nodes_[state.node].has_deed |= state.phase == Phase::kServing && !state.accept_failed;
}

template <typename Visit>
void Partings::walk_back(bool Node::*mark, Visit visit) {
  Vector<uint32_t> pending;
  for (uint32_t number = 0; number < nodes_.size(); ++number) {
    if (nodes_[number].*mark) pending.push_back(number);
  }
  while (!pending.empty()) {
    const Node& node = nodes_[pending.back()];
    pending.pop_back();
    if (!visit(node)) continue;
    for (const uint32_t number : node.predecessors) {
      if (!std::exchange(nodes_[number].*mark, true)) pending.push_back(number);
    }
  }
}

void Partings::find(Program& program) {
  Set<uintptr_t> in_service;  // In any frame.
  walk_back(&Node::leads_to_service, [&](const Node& node) {
    in_service.insert(node.pc);
    return true;
  });
  for (Node& node : nodes_) node.has_deed &= !node.leads_to_service;

  Verdict& verdict = world_.report.verdict;
  walk_back(&Node::has_deed, [&](const Node& node) {
    if (node.leads_to_service) {
      if (verdict.reads_signal_flag)
        world_.report.object_to_code(node.pc, "leaves the loop in a way that cannot be intercepted");
      return false;
    }
    const auto parting = in_service.contains(node.pc) || !node.enters_function
                             ? std::nullopt
                             : parting_at(node.pc, program.at(node.pc));
    if (!parting) return true;
    if (std::ranges::count(verdict.partings(), node.pc, &Parting::address) != 0) return false;
    if (verdict.parting_count == Verdict::kMaxPartings) {
      world_.report.object("the loop has too many ways out");
    } else {
      verdict.parting_sites[verdict.parting_count++] = *parting;
    }
    return false;
  });
}

}  // namespace coshim::analysis
