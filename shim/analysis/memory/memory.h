// memory.h: reads and writes through values.
//
// Machine code does not say where a buffer ends, and nothing here guesses. An access touches every byte
// that the facts leave possible, and one without bounds is refused. A read must lie within what this
// connection has written, or in memory that no connection changes.
#pragma once

#include "shim/analysis/memory/world.h"

namespace coshim::analysis {

constexpr Wide kLongestString = INT32_MAX;

enum class Content : uint8_t { kData, kZeros };

class Memory {
 public:
  explicit Memory(World& world) : world_(world), state_(world.state), facts_(world.state.facts) {}

  // Refuses an unset value, and returns one that is not.
  Value use(const Value& value);

  // `size` is at most 8. Addresses and lengths are exact integers, as Facts::view gives them.
  Value load(const Value& pointer, int size, Sign sign = Sign::kSigned);
  void store(const Value& pointer, const Value& value, bool is_element = false);
  void read(const Value& address, const Value& length);
  void write(const Value& address, const Value& length, Content content = Content::kData);
  // Any of the bytes may be written, or none.
  void may_write(const Value& address, const Value& length, Content content = Content::kData);
  void copy(const Value& to, const Value& from, const Value& length);
  void assume_not_null(const Value& address);
  // What the byte is on this path, if that is a constant.
  std::optional<uint8_t> byte_at(State& state, uintptr_t address) const;

  // A block of the handler's own. Pointers to the last one from the same call can no longer be used.
  Value allocate();
  void discard_stack_below(uintptr_t stack_pointer);

  // The address that stands for the imported function of this name.
  Value import(const char* name);
  bool is_import(uintptr_t address) const { return address - kImports < imports_.size(); }
  const char* import_name(uintptr_t address) const { return imports_[address - kImports]; }
  // Lets the loop write one of libc's buffers.
  void allow_in_libc(Span span) { libc_buffers_.add(span); }

  // In strings.cpp.
  bool is_string(const Value& address);
  // Reads a string, unless the address is null, and gives a count that is no greater than its length.
  Value offset_in_string(const Value& address);
  Value string_length(const Value& address);
  // False if the string cannot have so many bytes.
  bool assume_length_at_least(const Value& address, const Value& length);
  // The same, should `test` turn out not to be zero.
  void note_length_unless_zero(const Value& address, int length, const Value& test);
  void write_string(const Value& address, const Value& length);
  // Every string that the address may lead to, if all are constants.
  std::optional<Vector<std::string_view>> constant_strings(const Value& address);

 private:
  // Where an access may lie.
  struct Place : Span {
    uintptr_t last_start;
    uint32_t stride;
  };

  static Value resolved(const Value& address);
  Vector<Place> places_of(const Value& address, const Value& length);
  bool admits_write(Span span);
  bool is_volatile(Span span);
  uintptr_t end_of_set_bytes(Span span);
  std::optional<uintptr_t> first_unset(Span span, const Value& end);
  void refuse_unset(uintptr_t location);
  Value load_at(uintptr_t address, int size, Sign sign);
  Value load_indexed(const Value& address, const Vector<Place>& places, int size, Sign sign);
  void note_write(Span span, const Value& address, const Value& end, Content content);
  void extend_buffers(Span span, const Value& address, const Value& end, bool may_begin_buffer);

  std::optional<uintptr_t> first_zero(Span span);
  Vector<Value> terminators(const Value& address, const Interval& starts);
  Vector<Value> terminators(const Value& address);
  void note_nul(const Value& position);

  World& world_;
  State& state_;
  Facts& facts_;
  Vector<const char*> imports_;
  Map<Vector<uintptr_t>, uintptr_t> blocks_;  // By the calls that lead to the allocation.
  Map<uintptr_t, int> unset_sizes_;
  SpanSet libc_buffers_;
};

}  // namespace coshim::analysis
