// explorer.h: follows every path through the code until nothing new is learnt.
//
// Calls are followed as if they were inlined. Where paths meet, their states are joined, unless they have
// filled different buffers: a reader that gave up must not be confused with one that has a line.
#pragma once

#include <tuple>

#include "shim/analysis/libc/library.h"

namespace coshim::analysis {

class Explorer {
 public:
  Explorer(World& world, const code::Decoder& decoder, Mode mode)
      : world_(world), state_(world.state), mode_(mode), program_(decoder, world.image) {}

  // From accept's return to its next call, and to the program's end. In loop.cpp.
  void explore_loop();
  // It may run after any connection.
  void explore_signal_handler(uintptr_t entry, int number);

 private:
  // Callees come first, so that their callers go on only once.
  using Point = std::tuple<int, uintptr_t, Vector<uintptr_t>, Phase>;

  struct Variant {
    State state;
    bool is_pending = true;
  };

  // A state is kept after it has been followed only where a loop closes. Elsewhere, to join it with
  // that of a later round would only lose facts.
  struct Junction {
    Vector<Variant> variants;
    bool closes_loop = false;
  };

  // What a call through a table of imports, or into a system library, leads to.
  struct Callee {
    const char* name = nullptr;
    const Model* model = nullptr;
    uintptr_t code = 0;  // To be followed, if there is no model.
  };

  // What the next connection may find different from the first.
  struct Changes {
    SpanSet memory;
    uint32_t registers = 0;  // The flags come after the last.
  };

  void run();
  bool must_stop();
  bool step(const Operation& operation);
  void schedule(uintptr_t pc, bool closes_loop);
  void go_on_later();
  bool choose(const Operation& operation);

  // In calls.cpp.
  bool call(const Operation& operation);
  bool transfer(const Value& targets, bool is_call);
  bool enter(uintptr_t target, bool is_call);
  const Callee& callee_at(uintptr_t address);
  void call_library(const Callee& callee);
  bool leave_function();
  void unwind();

  // In loop.cpp.
  void finish_accept(bool succeeds);
  void check_accept_arguments();
  bool step_surely();
  Vector<State> trace(const State& start, bool succeeds, bool is_first);
  bool is_same_point(const State& first, const State& next);
  void compare(State& first, State& next, Changes& changes);
  void come_back_to_accept();

  World& world_;
  State& state_;
  Mode mode_;
  Program program_;
  Memory memory_{world_};
  Machine machine_{world_, memory_};
  Library library_{world_, memory_, machine_, program_};

  Map<Point, Junction> points_;
  Set<Point> pending_;
  Vector<State> alternatives_;  // Paths to follow before they are joined with anything.
  Map<uintptr_t, Callee> callees_;
  uint64_t work_ = 0;  // In instructions, with joins at their rough equivalent.

  std::array<Vector<State>, 2> first_traces_;      // By whether accept succeeds.
  Map<std::pair<bool, size_t>, Changes> changes_;  // By that, and the place in the trace.
  bool has_new_changes_ = false;
};

}  // namespace coshim::analysis
