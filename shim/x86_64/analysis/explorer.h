// explorer.h: follows every path through the code until nothing new is learnt.
//
// Each call gets a frame of its own, as if it were inlined. Where paths meet, their states are joined,
// unless they have begun to fill different buffers: a reader that gave up must not be confused with one
// that has a line.
#pragma once

#include <tuple>

#include "shim/x86_64/analysis/library.h"
#include "shim/x86_64/analysis/machine.h"

namespace coshim::analysis {

class Explorer {
 public:
  Explorer(World& world, const code::Decoder& decoder, Mode mode)
      : world_(world), state_(world.state), mode_(mode), program_(decoder, world.image) {}

  // From accept's return to its next call, and to the program's end.
  void explore_loop();
  // A signal handler or an exit handler.
  void explore_function(uintptr_t entry, Phase phase, const Value& argument);

  // Whether every path was followed to its end.
  bool is_complete() const { return is_complete_; }
  void find_partings() { partings_.find(program_); }
  Program& program() { return program_; }

 private:
  struct Frame {
    uint32_t parent = 0;
    uint32_t depth = 0;
    uintptr_t entry = 0;
    uintptr_t return_address = 0;
    uintptr_t stack_pointer = 0;  // After the return.
    std::array<Value, kCalleeSaved.size()> saved;
    std::array<Value, kArguments.size()> arguments;
  };

  struct Point {
    int32_t shallowness;  // Callees come first, so that their callers go on only once.
    uintptr_t pc;
    uint32_t frame;
    uintptr_t stack_pointer;
    Phase phase;

    bool operator<(const Point& other) const { return key() < other.key(); }
    std::tuple<int32_t, uintptr_t, uint32_t, uintptr_t, Phase> key() const {
      return {shallowness, pc, frame, stack_pointer, phase};
    }
  };

  struct Variant {
    State state;
    int visits = 0;
    bool is_pending = true;
  };

  // What a call through a table of imports, or into a system library, leads to.
  struct Callee {
    const char* name = nullptr;
    std::optional<Effect> effect;
    uintptr_t code = 0;  // To be followed, if there is no effect.
  };

  struct Moment {
    State state;
    Vector<uintptr_t> calls;  // Those passed on the way.
  };

  void run();
  bool is_over_budget();
  void follow();
  bool step(const Operation& operation);
  void schedule(uintptr_t pc);
  bool branch(const Operation& operation);
  void select(const Operation& operation);
  bool call(const Operation& operation);
  bool bound_recursion(uintptr_t entry);
  bool transfer(const Value& targets, bool is_call);
  bool enter(uintptr_t target, bool is_call);
  const Callee& callee_at(uintptr_t address);
  bool call_library(const Callee& callee);
  bool return_with(const Value& result);
  bool leave_function();
  void discard_stack_below(uintptr_t stack_pointer);

  // In jumps.cpp.
  bool is_tail_call(const Operation& jump);
  void unwind();
  void set_jump(const Value& buffer);
  bool long_jump(const Value& buffer, const Value& result);

  // In back_edge.cpp.
  void follow_first_steps();
  void learn_peer_size();
  void arrive_from_accept(const Value& result);
  void come_back_to_accept();
  void check_accept_arguments();
  Vector<Moment> trace_from(const State& start, const Value& result);
  bool is_same_point(const State& first, const State& next);
  void compare_at_accept(const State& again);
  Set<uintptr_t> compare_where_paths_meet(const State& again, const Value& result);
  void compare(State& first, State& next);

  World& world_;
  State& state_;
  Mode mode_;
  Program program_;
  Memory memory_{world_};
  Machine machine_{world_, memory_};
  Partings partings_{world_};
  Library library_{world_, memory_, program_, partings_};

  Vector<Frame> frames_{1};  // The first stands for all that were there at accept.
  Map<std::array<uintptr_t, 4>, uint32_t> frame_numbers_;
  Map<Point, Vector<Variant>> points_;
  Set<Point> pending_;
  Vector<State> alternatives_;  // Paths to follow before they are joined with anything.
  Map<uintptr_t, Callee> callees_;

  State at_first_accept_;
  Map<uintptr_t, uint32_t> first_uses_;  // The origins that each of the first few instructions uses.

  uint32_t peer_size_ = 0;
  uint32_t first_peer_length_ = 0;

  uint64_t work_at_obstacle_ = 0;
  bool is_complete_ = true;
};

}  // namespace coshim::analysis
