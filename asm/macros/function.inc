// The frame of an assembly routine: hidden, aligned, with unwind information and no executable stack.
.macro FUNCTION name
  .pushsection .note.GNU-stack, "", %progbits
  .popsection
  .text
  .p2align 4
  LABEL \name
  .type \name, %function
  .cfi_startproc
.endm

.macro END name
  .cfi_endproc
  .size \name, . - \name
.endm

// An address that C++ needs to know.
.macro LABEL name
  .globl \name
  .hidden \name
\name:
.endm
