// landing_pads.h: where exceptions and thread cancellation enter a function.
#pragma once

#include "shim/code/eh_reader.h"
#include "shim/code/module.h"

namespace coshim::code {

// Calls visit(Range calls, uintptr_t pad) for each stretch of code that has a landing pad.
// Returns false if the function's table cannot be read.
template <typename Visit>
bool for_each_landing_pad(const Function& function, Visit visit) {
  if (function.lsda == nullptr) return true;
  EhReader reader(function.lsda);
  const uint8_t base_encoding = reader.byte();
  const uintptr_t base = base_encoding == EhReader::kOmitted ? function.begin : reader.encoded(base_encoding);
  if (reader.byte() != EhReader::kOmitted) reader.uleb();  // The offset of the type table.
  const uint8_t encoding = reader.byte();
  const uint64_t size = reader.uleb();
  for (const uint8_t* end = reader.position() + size; reader.ok() && reader.position() < end;) {
    const uintptr_t begin = function.begin + reader.encoded(encoding);
    const Range calls{begin, begin + reader.encoded(encoding)};
    const uintptr_t pad = reader.encoded(encoding);
    reader.uleb();  // The action.
    if (pad != 0 && reader.ok()) visit(calls, base + pad);
  }
  return reader.ok();
}

}  // namespace coshim::code
