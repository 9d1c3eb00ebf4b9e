#include "shim/x86_64/analysis/error_numbers.h"

#include <netdb.h>

#include <cerrno>

namespace coshim::analysis {
namespace {

template <typename Visit>
void for_each_old_error(State& state, Visit visit) {
  for (Value& value : state.registers) {
    if (value.has(Value::kOldError)) visit(value);
  }
  for (Cell& cell : state.cells) {
    if (cell.value.has(Value::kOldError)) visit(cell.value);
  }
}

}  // namespace

uintptr_t address_of(ErrorNumber number) {
  return reinterpret_cast<uintptr_t>(number == kErrno ? &errno : &h_errno);
}

unsigned error_numbers_at(uintptr_t address) {
  return address == address_of(kErrno) ? kErrno : address == address_of(kHostErrno) ? kHostErrno : 0;
}

unsigned error_numbers_at(const Value& pointer) {
  unsigned numbers = 0;
  for (const uintptr_t base : pointer.bases()) numbers |= error_numbers_at(base + pointer.first);
  return pointer.first == pointer.last ? numbers : 0;
}

Value note_fallible_call(World& world, const Value& result) {
  for_each_old_error(world.state, [](Value& value) { value.traits |= Value::kSurelyOld; });
  if (result.exact() == -1) note_failure(world.state, result, true);
  if (result.has(Value::kFailsUnlessZero)) return result;
  return result.with((result.lo < 0 ? Value::kFailsBelowZero : 0U) |
                     (result.lo == 0 || result.targets != 0 ? Value::kFailsWithZero : 0U));
}

// Careful code saves errno first, and looks at the result afterwards.
void note_failure(State& state, const Value& result, bool is_certain) {
  state.old_errors &=
      ~(kUnpromptedErrno | (is_certain ? kErrno : 0) | (result.has(Value::kIsLookup) ? kHostErrno : 0));
  for_each_old_error(state, [&](Value& value) {
    if (!value.has(Value::kSurelyOld))
      value.traits &= ~(Value::kUnprompted | (is_certain ? Value::kOldError : 0U));
  });
}

unsigned traits_of_errors(const State& state, unsigned numbers) {
  const unsigned old = numbers & state.old_errors;
  if (old == 0) return 0;
  const bool is_prompted = old == kErrno && (state.old_errors & kUnpromptedErrno) == 0;
  return Value::kOldError | (is_prompted ? 0U : Value::kUnprompted);
}

void store_errors(State& state, const Value& pointer, const Value& value) {
  const unsigned numbers = error_numbers_at(pointer);
  const unsigned prompt = (numbers & kErrno) != 0 ? kUnpromptedErrno : 0;
  if (pointer.bases().size() == 1) state.old_errors &= ~(numbers | prompt);
  if (value.has(Value::kOldError)) state.old_errors |= numbers | (value.has(Value::kUnprompted) ? prompt : 0);
}

void object_to_old_error(World& world) {
  world.blames_errno |= !world.report.has_obstacle();
  world.report.object(
      "errno or h_errno is used where no call has failed, so it carries over from one connection to the "
      "next");
}

}  // namespace coshim::analysis
