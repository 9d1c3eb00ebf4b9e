// The hooks that start the runtime, and those that show that it must not start.
#pragma once

namespace coshim::hooks {

void look_up_starting_hooks();

}  // namespace coshim::hooks
