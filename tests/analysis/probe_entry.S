// accept and accept4: hand probe_accept the caller's registers, with the return address above them.
        .text
        .globl accept, accept4
        .type accept, @function
        .type accept4, @function
accept:
accept4:
        .cfi_startproc
        .irp saved, r15, r14, r13, r12, rbp, rbx, rax
        push %\saved
        .cfi_adjust_cfa_offset 8
        .endr
        lea 8(%rsp), %rcx
        call probe_accept
        add $56, %rsp
        .cfi_adjust_cfa_offset -56
        ret
        .cfi_endproc

        .section .note.GNU-stack, "", @progbits
