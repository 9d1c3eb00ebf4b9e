// partings.h: finds what a program does on its way out of the loop, such as logging that it stops.
//
// Natively one handler gets there, after all the others have ended. So the runtime must hear of it before
// it happens. The calls, jumps and labels that paths pass form a graph, and a parting is a deed from which
// neither accept nor a client can be reached. The last call or jump before it is where to stop the handler.
#pragma once

#include "shim/x86_64/analysis/memory.h"
#include "shim/x86_64/analysis/operation.h"

namespace coshim::analysis {

class Partings {
 public:
  explicit Partings(World& world) : world_(world) {}

  // The path has come to state.pc, where there may be a call or a tail call.
  void pass(bool enters_function = false);
  // From where it last passed, the path serves a client or accepts another...
  void note_service();
  // ...or does something that others can see.
  void note_deed();

  // Fills in the verdict's partings.
  void find(Program& program);

 private:
  struct Node {
    uintptr_t pc = 0;
    Vector<uint32_t> predecessors = {};
    bool leads_to_service = false;
    bool has_deed = false;
    bool enters_function = false;
  };

  // Visits the nodes from which these can be reached, as far back as `visit` returns true.
  template <typename Visit>
  void walk_back(bool Node::*mark, Visit visit);

  World& world_;
  Vector<Node> nodes_ = {{.leads_to_service = true}};      // The first is accept's return.
  Map<std::pair<uintptr_t, uint32_t>, uint32_t> numbers_;  // By address and frame.
};

}  // namespace coshim::analysis
