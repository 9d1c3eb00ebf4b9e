// library.h: the functions of libc and libstdc++ that a handler may call, and what each does to the state.
//
// This is an allow-list: a function of libc that has no model keeps connections from overlapping.
#pragma once

#include <cstring>

#include "shim/analysis/libc/arch.h"

namespace coshim::analysis {

class Library;

struct Model {
  std::string_view names;  // Separated by spaces. One that ends in * is a prefix.
  // A letter for each argument that the function uses and `run` does not, which must be set all the same:
  // h short, i int, w word, s string, z string or null, - any other.
  char uses[5];
  Value (*run)(Library& call);  // Gives the usual result.
};

std::span<const Model> descriptor_models();
std::span<const Model> stream_models();
std::span<const Model> format_models();
std::span<const Model> string_models();
std::span<const Model> process_models();
const Model* find_model(std::string_view function);

// What a descriptor or FILE may lead to, as a set.
enum Target : uint8_t {
  kInvalid = 1,
  kClient = 2,
  kFile = 4,
  kOutput = 8,
  kErrors = 16,
  kListener = 32,
  kOther = 64
};

// What the rules about logs need to know of some output.
struct Text {
  bool has_own_words = false;
  bool ends_line = false;
};

// Where control goes after a call.
struct Sequel {
  Vector<State> returns;
  bool throws = false;
  bool accepts = false;
};

class Library {
 public:
  Library(World& world, Memory& memory, Machine& machine, Program& program)
      : world(world), facts(world.state.facts), memory(memory), machine(machine), program_(program) {}

  // At the function's entry.
  Sequel call(const char* function, const Model& model);

  // The rest is for models. Arguments count from 0.
  Value word(int position) { return machine.argument(position, 8, Sign::kUnsigned); }
  Value integer(int position) { return machine.argument(position, 4, Sign::kSigned); }
  // A pointer that the function would crash on if it were null.
  Value pointer(int position);
  Value load_word(const Value& address) {
    return facts.view(memory.use(memory.load(address, 8)), Sign::kUnsigned);
  }
  void read_string(const Value& address) { memory.offset_in_string(address); }
  // Stops at a zero or after `most` bytes. Gives the count before that.
  Value read_at_most(const Value& address, const Value& most);
  Value up_to(const Value& most, Wide least = 0);
  Value new_string(Wide longest);
  Value libc_buffer(const char* function, size_t size);
  bool takes_va_list() const { return function_[strspn(function_, "_")] == 'v'; }
  bool is_fortified() const { return std::string_view(function_).ends_with("_chk"); }

  // Adds another way for the call to end: `outcome` changes a copy of the state, and gives the result.
  template <typename Function>
  void may_instead(Function outcome) {
    State usual = world.state;
    const bool had_ended = world.path_ends;
    finish(outcome());
    world.state = std::move(usual);
    world.path_ends = had_ended;
  }
  void may_return(const Value& result) {
    may_instead([&] { return result; });
  }
  void may_fail(const Value& result = -1) {
    may_instead([&] { return fail(result); });
  }
  Value fail(const Value& result = -1);
  void assume_at_most(const Value& a, const Value& b) { world.path_ends |= !facts.assume_at_most(a, b); }
  Value never_returns();
  // "NAME predicate", unless no other handler is running.
  void refuse_if_serving(const char* predicate);

  // In effects.cpp.
  Value new_handle(Handle handle);
  unsigned descriptor(const Value& number);
  unsigned stream(const Value& file);
  unsigned standard_output();
  void require_own_block(const Value& address);
  // Each adds the outcome of a failure, and ends the path if there is no other.
  void control(unsigned targets, const Value& failure = -1);
  void converse(unsigned targets);
  void look_outside();
  void input(unsigned targets, const Value& failure = -1);
  void output(unsigned targets, Text text, const Value& failure = -1);
  Text text_at(const Value& address, const std::optional<Value>& length);
  void check_readable_file(const Value& path);
  void wait();
  void leave_loop(const Value& status = 0);

  World& world;
  Facts& facts;
  Memory& memory;
  Machine& machine;
  Sequel sequel;

 private:
  void use_argument(int position, char letter);
  void finish(const Value& result);

  Program& program_;
  const char* function_ = nullptr;
};

constexpr int kLastErrno = 133;

bool has_words(std::string_view text);

// For functions that do nothing but use their arguments.
inline Value gives_zero(Library& /*call*/) { return 0; }
inline Value gives_anything(Library& call) { return call.facts.anything(); }

}  // namespace coshim::analysis
