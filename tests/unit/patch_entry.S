// The entry that patch_test gives to the rewriter: counts calls, answers getppid itself, and leaves
// the rest to the stub. Like the real one, it keeps the flags.
#include <sys/syscall.h>

        .text
        .globl  patch_test_entry
        .type   patch_test_entry, @function
patch_test_entry:
        pushfq
        lock incq patch_test_calls(%rip)
        mov     %r11, patch_test_return_address(%rip)
        mov     $1, %ecx
        cmp     $SYS_getppid, %rax
        jne     1f
        mov     patch_test_answer(%rip), %rax
        xor     %ecx, %ecx
1:      popfq
        ret
        .size   patch_test_entry, . - patch_test_entry

        .data
        .balign 8
        .globl  patch_test_calls, patch_test_return_address, patch_test_answer
patch_test_calls:
        .quad   0
patch_test_return_address:
        .quad   0
patch_test_answer:
        .quad   0x7654321

        .section .note.GNU-stack, "", @progbits
