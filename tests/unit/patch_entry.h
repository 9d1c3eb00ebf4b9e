// What patch_entry.S offers to the rewriter's tests.
#pragma once

#include <cstdint>

extern "C" {
void patch_test_entry();
extern volatile long patch_test_calls;
extern volatile uintptr_t patch_test_return_address;  // The r11 of the last call.
extern const long patch_test_answer;                  // What getppid returns.
}
