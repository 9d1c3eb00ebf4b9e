// A suspended context, from its stack pointer upwards. Shared with context.S.
#pragma once

#define CONTEXT_MXCSR 0
#define CONTEXT_X87_MODE 4
#define CONTEXT_X87_STATUS 6
#define CONTEXT_R15 8
#define CONTEXT_R14 16
#define CONTEXT_R13 24
#define CONTEXT_R12 32
#define CONTEXT_RBX 40
#define CONTEXT_RBP 48
#define CONTEXT_RIP 56  // where to continue
