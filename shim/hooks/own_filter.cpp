#include "shim/hooks/own_filter.h"

#include <linux/seccomp.h>

#include <cstddef>

#include "shim/arch/arch.h"

namespace coshim::hooks {

bool always_allows(std::span<const sock_filter> code, long number) {
  uint32_t value = 0;
  for (size_t next = 0; next < code.size();) {
    const auto [operation, if_true, if_false, operand] = code[next++];
    switch (operation) {
      case BPF_LD | BPF_W | BPF_ABS:
        if (operand > offsetof(seccomp_data, arch)) return false;
        value = operand == offsetof(seccomp_data, nr) ? number : arch::kAuditArchitecture;
        break;
      case BPF_JMP | BPF_JA:
        next += operand;
        break;
      case BPF_JMP | BPF_JEQ:
        next += value == operand ? if_true : if_false;
        break;
      case BPF_JMP | BPF_JGE:
        next += value >= operand ? if_true : if_false;
        break;
      case BPF_JMP | BPF_JGT:
        next += value > operand ? if_true : if_false;
        break;
      case BPF_JMP | BPF_JSET:
        next += value & operand ? if_true : if_false;
        break;
      default:
        return operation == BPF_RET && operand == SECCOMP_RET_ALLOW;
    }
  }
  return false;
}

}  // namespace coshim::hooks
