// A suspended context, from its stack pointer upwards:
//
//   0           80   88                 96         160   168
//   x19 to x28  x29  where to continue  d8 to d15  FPCR  padding
#include "asm/macros/function.inc"

#define X19 0
#define X29 80
#define FPCR 160
#define FRAME 176

.macro EACH_PAIR operation
  .set .Loffset, X19
  \operation x19, x20
  \operation x21, x22
  \operation x23, x24
  \operation x25, x26
  \operation x27, x28
  \operation x29, x30
  \operation d8, d9
  \operation d10, d11
  \operation d12, d13
  \operation d14, d15
.endm

.macro SAVE first, second
  stp \first, \second, [sp, .Loffset]
  .cfi_rel_offset \first, .Loffset
  .cfi_rel_offset \second, .Loffset + 8
  .set .Loffset, .Loffset + 16
.endm

.macro RESTORE first, second
  ldp \first, \second, [sp, .Loffset]
  .cfi_restore \first
  .cfi_restore \second
  .set .Loffset, .Loffset + 16
.endm

// Both stacks hold the same frame, so one set of unwind rules is right on either side of the swap.
.macro SWAP
  sub sp, sp, FRAME
  .cfi_adjust_cfa_offset FRAME
  EACH_PAIR SAVE
  mrs x9, fpcr
  str x9, [sp, FPCR]
  mov x10, sp
  str x10, [x0]
  mov sp, x1
  ldr x10, [sp, FPCR]
  cmp x9, x10  // Writing it drains the pipeline, and it hardly ever differs.
  b.eq 1f
  msr fpcr, x10
1:
  EACH_PAIR RESTORE
  add sp, sp, FRAME
  .cfi_adjust_cfa_offset -FRAME
.endm

// It leaves by `ret`: where branch targets are enforced, `br` may not land after a call.
FUNCTION coshim_switch_context
  SWAP
  ret
END coshim_switch_context

FUNCTION coshim_switch_context_then
  stp x3, x4, [sp, -32]!
  .cfi_adjust_cfa_offset 32
  stp x2, x30, [sp, 16]
  .cfi_rel_offset x30, 24
  bl coshim_switch_context
  ldp x16, x30, [sp, 16]
  .cfi_restore x30
  ldp x0, x1, [sp], 32
  .cfi_adjust_cfa_offset -32
  br x16
END coshim_switch_context_then

FUNCTION coshim_make_context
  and x0, x0, -16
  sub x0, x0, FRAME
  stp x1, x2, [x0, X19]
  adr x9, .Lstart
  stp xzr, x9, [x0, X29]
  mrs x9, fpcr
  str x9, [x0, FPCR]
  ret
END coshim_make_context

FUNCTION coshim_context_start
  .cfi_undefined x30
  nop  // Unwinders look just before a return address.
.Lstart:
  mov x0, x20
  blr x19
  brk 0
END coshim_context_start
