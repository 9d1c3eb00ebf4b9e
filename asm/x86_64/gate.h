// The entry that libc's rewritten system-call sites reach, and what it saves. Shared with gate.S.
#pragma once

#define COSHIM_GATE_NUMBER 0
#define COSHIM_GATE_SAVED 56
#define COSHIM_GATE_FLAGS 104
#define COSHIM_GATE_SITE 112
#define COSHIM_GATE_VECTORS 120
#define COSHIM_GATE_SIZE 376
#define COSHIM_RED_ZONE 128

#ifndef __ASSEMBLER__
#include <cstddef>
#include <cstdint>

namespace coshim {

struct GateFrame {
  long call[7];   // rax, rdi, rsi, rdx, r10, r8, r9
  long saved[6];  // rbx, rbp, r12 to r15
  long flags;
  uintptr_t site;  // just after the original instruction
  char vectors[16][16];
  uintptr_t stub;  // the return address; the red zone lies above
};
static_assert(offsetof(GateFrame, saved) == COSHIM_GATE_SAVED &&
              offsetof(GateFrame, flags) == COSHIM_GATE_FLAGS &&
              offsetof(GateFrame, site) == COSHIM_GATE_SITE &&
              offsetof(GateFrame, vectors) == COSHIM_GATE_VECTORS &&
              offsetof(GateFrame, stub) == COSHIM_GATE_SIZE);

struct GateAnswer {
  long value;     // the result, or the call's number if it is declined
  long declined;  // if not 0, the stub executes a real `syscall`
};

using GateServer = GateAnswer(void* caller, GateFrame* frame);

}  // namespace coshim

#pragma GCC visibility push(hidden)
extern "C" {
void coshim_gate();
// Returns to the stub that a frame, or a copy of one, came from.
[[noreturn]] void coshim_leave_gate(long value, long declined, coshim::GateFrame* frame);

// Who is calling. While it is null, every call goes straight to the kernel.
extern __thread void* coshim_gate_caller [[gnu::tls_model("initial-exec")]];
extern coshim::GateServer* coshim_gate_server;
}
#pragma GCC visibility pop
#endif
