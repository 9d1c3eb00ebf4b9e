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
  if (result.exact() == -1) note_failure(world.state, result);
  if (result.has(Value::kFailsUnlessZero)) return result;
  return result.with((result.lo < 0 ? Value::kFailsBelowZero : 0) |
                     (result.lo == 0 || result.targets != 0 ? Value::kFailsWithZero : 0));
}

// Careful code saves errno first, and looks at the result afterwards.
void note_failure(State& state, const Value& result) {
  state.old_errors &= result.has(Value::kIsLookup) ? 0 : kHostErrno;
  for_each_old_error(state, [](Value& value) {
    if (!value.has(Value::kSurelyOld)) value.traits &= ~Value::kOldError;
  });
}

void object_to_old_error(World& world) {
  world.blames_errno |= !world.report.has_obstacle();
  world.report.object(
      "errno or h_errno is used where no call has failed, so it carries over from one connection to the "
      "next");
}

}  // namespace coshim::analysis
