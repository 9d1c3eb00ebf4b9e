// An ELF note, "coshim", that holds the distance from its contents to coshim_description. Notes lie in
// a library's first page, which stripping keeps and which goes into core files.
  .section .note.coshim, "a", %note
  .p2align 2
  .long 7, 4, 1  // the sizes of the name and of the contents, and the type
  .asciz "coshim"
  .p2align 2
  .long coshim_description - .

  .section .note.GNU-stack, "", %progbits
