// The context switch. A suspended context is a stack pointer, with the registers saved beneath it.
#pragma once

#pragma GCC visibility push(hidden)
extern "C" {

// Lays out a context below `top` that calls entry(argument), with the caller's floating-point modes.
// The entry must not return. What is laid out holds no pointer into itself, so it can be moved.
void* coshim_make_context(void* top, void (*entry)(void*), void* argument);

// Suspends the caller into *save and continues `target`. On x86 it leaves by a jump, since a return to
// another stack is always mispredicted.
void coshim_switch_context(void** save, void* target);

// The same, and calls after(a, b) once the caller has been continued. A return after a jump is
// mispredicted, so a function with work left to do saves that by ending in this.
void coshim_switch_context_then(void** save, void* target, void (*after)(void*, void*), void* a, void* b);
}
#pragma GCC visibility pop

namespace coshim {

// The most that coshim_make_context writes, on any architecture.
inline constexpr unsigned kInitialContextBytes = 256;

}  // namespace coshim
