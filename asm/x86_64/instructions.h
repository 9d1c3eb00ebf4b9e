// Single instructions, for paths on which a call to each would show.
#pragma once

#include <cstdint>

// Newer than the oldest supported headers, and on this processor alone.
#define __NR_uretprobe 335
#define __NR_uprobe 336

namespace coshim::x86_64 {

inline long system_call(long number, const long (&words)[6]) {
  register long r10 asm("r10") = words[3];
  register long r8 asm("r8") = words[4];
  register long r9 asm("r9") = words[5];
  asm volatile("syscall"
               : "+a"(number)
               : "D"(words[0]), "S"(words[1]), "d"(words[2]), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

inline uint64_t cycle_count() { return __builtin_ia32_rdtsc(); }

inline void* thread_pointer() {
  void* pointer = nullptr;
  asm volatile("rdfsbase %0" : "=r"(pointer));
  return pointer;
}

inline void set_thread_pointer(void* pointer) { asm volatile("wrfsbase %0" : : "r"(pointer) : "memory"); }

inline uintptr_t gs_base() {
  uintptr_t base = 0;
  asm volatile("rdgsbase %0" : "=r"(base));
  return base;
}

inline void set_gs_base(uintptr_t base) { asm volatile("wrgsbase %0" : : "r"(base) : "memory"); }

// These two step over the red zone.
inline uint64_t flags() {
  uint64_t value = 0;
  asm volatile("lea -128(%%rsp), %%rsp; pushf; pop %0; lea 128(%%rsp), %%rsp" : "=r"(value));
  return value;
}

inline void set_flags(uint64_t value) {
  asm volatile("lea -128(%%rsp), %%rsp; push %0; popf; lea 128(%%rsp), %%rsp"
               :
               : "r"(value)
               : "cc", "memory");
}

// These two need protection keys to be enabled.
inline uint32_t key_rights() {
  uint32_t rights = 0;
  asm volatile("rdpkru" : "=a"(rights) : "c"(0) : "rdx");
  return rights;
}

inline void set_key_rights(uint32_t rights) {
  asm volatile("wrpkru" : : "a"(rights), "c"(0), "d"(0) : "memory");
}

}  // namespace coshim::x86_64
