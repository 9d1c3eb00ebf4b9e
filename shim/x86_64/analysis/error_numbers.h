// error_numbers.h: errno and h_errno, which a handler inherits unless it has set them or seen a call fail.
//
// A call's result carries a trait that says how it shows failure, and a branch that follows such a result
// makes errno the handler's own. Until then a load of errno has the trait kOldError. That may be copied,
// put back and logged. It may not be tested or computed with, and nothing made from it may reach a peer.
#pragma once

#include "shim/x86_64/analysis/memory.h"

namespace coshim::analysis {

// The bits of State::old_errors.
enum ErrorNumber : uint8_t { kErrno = 1, kHostErrno = 2 };

constexpr uintptr_t kOldErrorText = kOpaque + (2 << 20);  // What strerror makes of an inherited errno.

uintptr_t address_of(ErrorNumber number);
// Which of the two lie at the address, or may lie at the pointer.
unsigned error_numbers_at(uintptr_t address);
unsigned error_numbers_at(const Value& pointer);

// For a call that sets errno if it fails. Returns its result, with the traits that say how that shows.
Value note_fallible_call(World& world, const Value& result);
// For a path on which the call that returned `result` has failed.
void note_failure(State& state, const Value& result);
void object_to_old_error(World& world);

}  // namespace coshim::analysis
