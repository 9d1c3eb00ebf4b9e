// What running the program's threads on kernel threads of our own needs of the processor.
#pragma once

#include <atomic>
#include <cstdint>

#pragma GCC visibility push(hidden)
extern "C" {

// Both take a call as its number followed by six arguments.

// fork, vfork, or clone or clone3 with a stack. The child runs entry(argument), which must not return.
long coshim_clone(const void* call, void (*entry)(void*), void* argument);

// Makes the call unless *stop is set, in which case it returns `stopped`. A signal handler that finds
// the thread between the start and coshim_stoppable_syscall inclusive may send it to coshim_stoppable_return.
// There, rcx equal to coshim_stoppable_return means that the kernel began the call and would restart it.
long coshim_stoppable_call(const void* call, const std::atomic<bool>* stop, long stopped);
extern const char coshim_stoppable_syscall[], coshim_stoppable_return[];

// A call of the 32-bit interface, by `int $0x80`.
long coshim_syscall32(const void* call);

[[noreturn]] void coshim_run_on_stack(void* top, void (*entry)(void*), void* argument);
// Loads a gregset_t, and these parts of an XSAVE image.
[[noreturn]] void coshim_resume(const void* registers, const void* image, uint64_t parts);
// rt_sigreturn: with the frame that the kernel left, and with one at this ucontext.
void coshim_signal_restorer();
[[noreturn]] void coshim_load_context(const void* context);
}
#pragma GCC visibility pop
