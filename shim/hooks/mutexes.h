// Hooks on the calls that record or check a mutex's owner. See shared_mutex.h.
#pragma once

namespace coshim::hooks {

void look_up_mutex_hooks();
// As threads become coroutines.
void redirect_mutex_symbols();

}  // namespace coshim::hooks
