// error_numbers.h: errno and h_errno, which a handler inherits unless it has set them or seen a call fail.
//
// A call's result carries a trait that says how it shows failure, and a branch that follows such a result
// makes errno the handler's own. Until then a load of errno has the trait kOldError. That may be copied,
// put back and logged. It may not be tested or computed with, and nothing made from it may reach a peer.
//
// Programs also look at errno after a short count or the end of input, which do not set it. It may then be
// tested, but still not be sent.
#pragma once

#include "shim/x86_64/analysis/memory.h"

namespace coshim::analysis {

// The bits of State::old_errors.
enum ErrorNumber : uint8_t { kErrno = 1, kHostErrno = 2, kUnpromptedErrno = 4 };

constexpr uintptr_t kOldErrorText = kOpaque + (2 << 20);  // What strerror makes of an inherited errno.

uintptr_t address_of(ErrorNumber number);
// Which of the two lie at the address, or may lie at the pointer.
unsigned error_numbers_at(uintptr_t address);
unsigned error_numbers_at(const Value& pointer);

// For a call that sets errno if it fails. Returns its result, with the traits that say how that shows.
Value note_fallible_call(World& world, const Value& result);
// For a path on which the call that returned `result` has failed, or may only have fallen short.
void note_failure(State& state, const Value& result, bool is_certain);
// The traits of what is loaded from these, and the effect of a store to them.
unsigned traits_of_errors(const State& state, unsigned numbers);
void store_errors(State& state, const Value& pointer, const Value& value);
void object_to_old_error(World& world);

}  // namespace coshim::analysis
