// library.h: carries out the steps of the effect table on the state, at a function's entry.
#pragma once

#include "shim/x86_64/analysis/descriptors.h"
#include "shim/x86_64/analysis/effects.h"
#include "shim/x86_64/analysis/operation.h"
#include "shim/x86_64/analysis/partings.h"

namespace coshim::analysis {

constexpr char kIsFreed[] = "is freed or resized by the loop";

// Where control goes after a call.
struct Sequel {
  Value result;
  bool returns = true;
  bool throws = false;
  bool forks = false;
  bool accepts = false;
  bool sets_jump = false;
  bool jumps = false;
  // A function that it calls last, with this first and second argument.
  Value callback, callback_argument;
};

class Library {
 public:
  Library(World& world, Memory& memory, Program& program, Partings& partings)
      : world_(world), memory_(memory), program_(program), partings_(partings), descriptors_(world, memory) {}

  // `site` tells allocations apart.
  Sequel call(const char* function, const Effect& effect, uint32_t site);
  Value argument(int position);
  void check_logs() { descriptors_.check_logs(); }

 private:
  using Parameters = std::array<Parameter, 3>;

  // The arguments behind a format, in registers and on the stack or in a va_list.
  struct Variadic {
    int position = 0;
    Value list;
  };

  Value value_of(Parameter parameter);
  Value integer(Parameter parameter) { return value_of(parameter).resized(4); }
  Value handle(Parameter parameter) {
    return parameter.kind == Parameter::kFile ? value_of(parameter) : integer(parameter);
  }
  // Both do nothing for a null pointer.
  Value load(const Value& pointer, int size = 8);
  void store(const Value& pointer, const Value& value);
  void scan(const Value& pointer, const Value& most);
  void put_text(const Value& pointer, const Value& length);
  void update(const Value& pointer, const Value& length);
  void set_result(const Value& value);
  void changes_process();
  void lets_others_run();
  void logs();
  void check_old_errors();

  // Each takes the steps of one kind, and returns false for any other.
  bool access_memory(uint32_t word, const Parameters& p);
  bool give_result(uint32_t word, const Parameters& p);
  bool use_descriptor(uint32_t word, const Parameters& p);
  bool use_process(uint32_t word, const Parameters& p);
  bool use_libc_buffer(uint32_t word, const Parameters& p);
  bool use_cpp(uint32_t word, const Parameters& p);

  bool is_result_dropped();
  Value allocate();
  void object_unless_fatal(uintptr_t location, const char* predicate);
  void release(const Value& pointer);
  void get_line(const Value& pointer);
  void require_own(const Value& object);
  void receive_from(const Value& handle);
  void send_to(const Value& handle);
  void note_line_end(char last);
  void check_open_line();
  void send(const Value& pointer, const Value& length);
  void transfer_vectors(const Value& vectors, const Value& count, bool receives);
  void transfer_message(const Value& message, bool receives);
  void poll(const Value& entries, const Value& count);
  void select(const Value& set);
  void open_with(const Value& path, std::optional<int64_t> flags, const Value& failure);
  void check_wait_mask(const Value& mask);
  void check_program(const Value& path);
  void check_command(const Value& command);
  bool read_argument(const Value& string, bool is_command);
  void read_strings(const Value& array);
  void tokenise(const Value& text, const Value& saved);
  void set_tm(const Value& pointer);
  void note_lookup_buffers();
  uintptr_t libc_function(const char* function);
  Value libc_buffer(const char* function);
  void set_string(const Value& object, const Value& old_text);
  void check_stream_buffers();
  void use_stream(const Value& stream);

  Value next_variadic(Variadic& variadic);
  void print(const Value& format, Variadic variadic);
  void print_one(std::string_view format, Variadic variadic);
  void parse(const Value& format, Variadic variadic);

  World& world_;
  Memory& memory_;
  Program& program_;
  Partings& partings_;
  Descriptors descriptors_;

  // Of the call in hand.
  const char* function_ = nullptr;
  uint32_t site_ = 0;
  uint32_t result_id_ = 0;
  struct Facts {
    bool can_fail = false;  // It then sets errno.
    bool only_logs = false;
    bool confines_old_error = false;  // To a buffer that is followed, or to a length.
    bool writes_log = false;          // A file, other than the standard output and error.
    bool writes_own_stream = false;   // Which keeps the pieces of a line together.
    bool writes_peer = false;
    bool writes_back_end = false;
    bool may_find_nothing = false;  // Which looks like a failure, and sets no errno.
    bool reads_client = false;
    bool reads_back_end = false;
    bool asks_again = false;   // It sends a back end a further request, which the handler composed.
    bool has_command = false;  // Its arguments give a shell one.
  } facts_;
  Sequel sequel_;

  Map<uint32_t, uintptr_t> allocations_;
  Value stream_buffers_;  // All that handlers have given to streams.
};

}  // namespace coshim::analysis
