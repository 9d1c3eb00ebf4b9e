// memory.h: reads and writes through values, which note what they inherit and what they change.
//
// Machine code does not say where an array ends. A write of unknown extent is therefore "soft": it may
// reach as far as the frame, variable or block does, but the numbers and pointers that the program
// addresses singly on the way are taken to be other variables. Their values are kept, and distrusted.
#pragma once

#include "shim/x86_64/analysis/findings.h"
#include "shim/x86_64/analysis/state.h"

namespace coshim::analysis {

// A frame that was already on the stack at the first accept.
struct InheritedFrame {
  uintptr_t return_address;                          // Where it goes on when its callee returns...
  uintptr_t stack_pointer;                           // ...with this stack pointer...
  std::array<uintptr_t, kCalleeSaved.size()> saved;  // ...and these registers.
};

// What all parts of one analysis share.
struct World {
  const AcceptSite& site;
  std::span<const InheritedFrame> frames;  // Innermost first.
  Image& image;
  Report& report;
  Findings findings = {};
  State state = {};        // The path being followed...
  bool path_ends = false;  // ...which goes no further.
  uint64_t work = 0;       // In instructions, with everything else at its rough equivalent.

  bool sees_old_error = false;  // The instruction or call in hand does.
  bool sees_unprompted_error = false;
  bool blames_errno = false;     // The obstacle is an inherited errno.
  bool splits_on_errno = false;  // Paths that have set errno are kept apart from those that have not.
};

constexpr uintptr_t kShortestBuffer = 16;

// What a call leaves in a buffer.
enum class Content : uint8_t {
  kWhole,     // Every byte.
  kText,      // A string, which may be shorter than the buffer.
  kBytes,     // Some bytes, with no terminator.
  kReceived,  // The same, from a descriptor.
};

class Memory {
 public:
  explicit Memory(World& world) : world_(world), state_(world.state), findings_(world.findings) {}

  // `size` is 1, 2, 4 or 8, and for a store it is the value's width.
  Value load(const Value& pointer, int size);
  void store(const Value& pointer, const Value& value, unsigned marks = 0, bool is_element = false);
  // A load that restores a register without using it.
  Value pop(uintptr_t address);
  // Marks the inherited registers behind a value as used.
  Value use(Value value);
  // Notes whether the value is an inherited errno.
  const Value& look_at(const Value& value) {
    world_.sees_old_error |= value.has(Value::kOldError);
    world_.sees_unprompted_error |= value.has(Value::kUnprompted);
    return value;
  }
  // Bits from the image or the registers at accept.
  Value inherited_value(uint64_t bits, int size);
  Value with_origin(Value value, uintptr_t location);

  // The sum of a table's address and an entry loaded from it, as in a position-independent switch.
  std::optional<Value> table_target(const Value& table, const Value& entry) const;

  // The number of the function of this name, as a pointer that can be called.
  Value import(const char* name);
  const char* import_name(uintptr_t address) const { return imports_[address - kImports]; }

  // Accesses by library functions, in buffers.cpp.
  void read_string(const Value& pointer);
  // If `all_matter`, a fill of unknown length does not count as having written them.
  void read_bytes(const Value& pointer, const Value& length, bool all_matter = false);
  void fill(const Value& pointer, const Value& length, Content content, const Value& element = Value::data());
  // Like fill, but it has happened only if the result numbered `id` proves to be at least `needed`.
  // With 0, it is presumed until the program finds otherwise.
  void fill_if(uint32_t id, int needed, const Value& pointer, const Value& length, Content content);
  void copy(const Value& to, const Value& from, const Value& length);
  // The strings that a pointer may name, if none of them can have been written.
  std::optional<Vector<std::string_view>> constant_strings(const Value& pointer);

  static Value any_length() { return Value::between(0, kFar); }

 private:
  struct Place : Span {
    uintptr_t base;
    bool is_exact;            // It starts at `begin`.
    bool is_bounded;          // Its end is known, and not just the limit of what holds it.
    bool is_only;             // The pointer can name no other.
    bool is_counted = false;  // Its index does not come from input.
    uintptr_t last_row = 0;  // Where it begins at the latest, if input picks one of several rows of an array.
  };

  // Where `size` bytes at the pointer may lie, leaving out memory whose contents are not followed.
  Vector<Place> places_of(const Value& pointer, int64_t size);
  Place place_at(uintptr_t base, const Value& pointer, int64_t size);
  uintptr_t end_of_short_text(uintptr_t base);
  uintptr_t limit_above(uintptr_t address);
  bool is_mutable_inherited(uintptr_t address) const;
  bool admits_write(const Place& place);

  Value load_exact(const Place& place);
  Value load_unwritten(Span span, const Cell* cell);
  bool is_only_softly_written(Span span);
  Value load_indexed(const Place& place, const Value& pointer, int size);
  Value load_from_table(Place& place, const Value& pointer, int size);
  Value pointers_in(Span span, bool is_bounded = true);

  void write(const Place& place, const Cell& cell);
  void blend(const Cell& cell);
  void smear(const Place& place, const Value& value, int element_size);

  const Fill* fill_covering(const Place& place, int size);
  void begin_fill(const Fill& fill);
  void note_sequential_store(const Place& place, const Value& pointer, const Value& value);
  void read_on_from(Place place, bool needs_terminator);
  void read_unwritten(Span span);
  bool holds_old_error(Span span, bool is_all_read);

  World& world_;
  State& state_;
  Findings& findings_;
  Vector<const char*> imports_;
  Map<uint32_t, std::pair<uintptr_t, Value>> table_entries_;  // By the id of the entry.
};

}  // namespace coshim::analysis
