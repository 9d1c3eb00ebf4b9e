// Where libc is not patched, these hooks tell queueing of whatever could reach a client behind its back.
#pragma once

namespace coshim::hooks {

void look_up_noticed_calls();

}  // namespace coshim::hooks
