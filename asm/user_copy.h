// A copy that the runtime's fault handler can abandon, as the kernel does when it answers EFAULT.
#pragma once

#include <cstddef>

#pragma GCC visibility push(hidden)
extern "C" {
// Returns true, unless the handler finds it between its start and coshim_user_copy_failed and sends it there.
bool coshim_user_copy(void* to, const void* from, size_t bytes);
extern const char coshim_user_copy_failed[];
}
#pragma GCC visibility pop
