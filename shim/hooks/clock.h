// The hooks on the clocks.
#pragma once

namespace coshim::hooks {

void look_up_clock_hook();
// Lets it bypass the next definition, unless that is another preload's.
void find_direct_clock_hook();

}  // namespace coshim::hooks
