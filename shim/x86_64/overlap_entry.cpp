#include "shim/x86_64/overlap_entry.h"

#include <cpuid.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "shim/overlap/calls.h"
#include "shim/x86_64/machine.h"
#include "shim/x86_64/patch/near.h"
#include "shim/x86_64/patch/step.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the loader's name
extern "C" void* __libc_stack_end;

namespace coshim::overlap {
namespace {

GateAnswer serve_gate(void* caller, GateFrame* frame) {
  frame->call[0] = static_cast<int>(frame->call[0]);  // The kernel ignores the upper half.
  const auto& call = *reinterpret_cast<const Call*>(frame->call);
  const long result = serve_from_libc(*static_cast<Connection*>(caller), call);
  return result == -kDeclined ? GateAnswer{call.number, 1} : GateAnswer{result, 0};
}

constexpr size_t kStubSize = 112;
constexpr int64_t kNear = 1 << 28;

bool has_xsave() {
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(1, &unused, &unused, &features, &unused) != 0 && (features & bit_OSXSAVE) != 0;
}

// It keeps every register, the flags and the red zone: a compiler that knows the callee may rely on any,
// and a jump may lead to the cold part of the same function.
void write_stub(patch::Emitter out, const analysis::Parting& parting, uintptr_t slot_of_before) {
  static const bool kHasXsave = has_xsave();
  const auto transfer_vectors = [&](bool saves) {
    out.bytes({0xb8, 0xe7, 0x00, 0x00, 0x00, 0x31, 0xd2});  // edx:eax = x87, SSE, AVX and AVX-512
    const uint8_t operation = (kHasXsave ? 0x24 : 0x04) | (saves ? 0 : 0x08);
    out.bytes({0x48, 0x0f, 0xae, operation, 0x24});  // xsave64, xrstor64, fxsave64 or fxrstor64 (%rsp)
  };
  out.bytes({0x48, 0x8d, 0x64, 0x24, 0x80, 0x9c});              // lea -128(%rsp), %rsp; pushf
  out.bytes({0x50, 0x57, 0x56, 0x52, 0x51});                    // push rax, rdi, rsi, rdx, rcx
  out.bytes({0x41, 0x50, 0x41, 0x51, 0x41, 0x52, 0x41, 0x53});  // push r8 to r11
  out.bytes({0x55, 0x48, 0x89, 0xe5});                          // push %rbp; mov %rsp, %rbp
  out.bytes({0x48, 0x89, 0xe7, 0x48, 0x83, 0xe7, 0xc0});        // mov %rsp, %rdi; and $-64, %rdi
  out.bytes({0xb9, 0x00, 0x0c, 0x00, 0x00});                    // mov $3072, %ecx
  out.bytes({0x48, 0x29, 0xcf, 0x48, 0x89, 0xfc});              // sub %rcx, %rdi; mov %rdi, %rsp
  out.bytes({0x31, 0xc0, 0xf3, 0xaa});  // xor %eax, %eax; rep stosb, for xsave's header
  transfer_vectors(true);
  out.bytes({0xff, 0x15});  // call *slot_of_before(%rip)
  out.displacement(slot_of_before);
  transfer_vectors(false);
  out.bytes({0xc9, 0x41, 0x5b, 0x41, 0x5a, 0x41, 0x59, 0x41, 0x58});  // leave; pop r11 to r8
  out.bytes({0x59, 0x5a, 0x5e, 0x5f, 0x58, 0x9d});                    // pop the rest; popf
  out.bytes({0x48, 0x8d, 0xa4, 0x24, 0x80, 0x00, 0x00, 0x00});        // lea 128(%rsp), %rsp
  if (!parting.is_through_slot) return out.jump(parting.target);
  out.bytes({0xff, 0x25});  // jmp *target(%rip)
  out.displacement(parting.target);
}

// A call keeps its return address.
bool divert(const analysis::Parting& parting, uintptr_t stub) {
  void* page = reinterpret_cast<void*>(parting.address & -patch::kPageSize);
  const size_t size = parting.address % patch::kPageSize + parting.length;
  if (mprotect(page, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return false;
  patch::Emitter out(parting.address);
  for (size_t spare = parting.length - patch::kJumpSize; spare != 0; --spare) out.bytes({0x90});
  out.bytes({static_cast<uint8_t>(parting.is_call ? 0xe8 : 0xe9)});
  out.displacement(stub);
  return mprotect(page, size, PROT_READ | PROT_EXEC) == 0;
}

}  // namespace

analysis::AcceptSite site_of(const AcceptCaller& caller) {
  return {.return_address = caller.return_address,
          .stack_pointer = reinterpret_cast<uintptr_t>(&caller + 1),
          .rbx = caller.rbx,
          .rbp = caller.rbp,
          .r12 = caller.r12,
          .r13 = caller.r13,
          .r14 = caller.r14,
          .r15 = caller.r15,
          .stack_end = reinterpret_cast<uintptr_t>(__libc_stack_end)};
}

const char* open_gate() { return machine::route_libc_calls(serve_gate).reason; }

bool intercept(std::span<const analysis::Parting> partings, void (*before)()) {
  while (!partings.empty()) {
    // One mapping serves a run of those that lie near the first.
    const uintptr_t first = partings.front().address;
    const auto far = std::ranges::find_if(partings, [&](const analysis::Parting& parting) {
      return std::abs(static_cast<int64_t>(parting.address - first)) > kNear;
    });
    const std::span near(partings.begin(), far);
    const size_t size = (near.size() + 1) * kStubSize;
    code::Range extent = {first, first};
    for (const auto& parting : near) {
      extent = {std::min({extent.begin, parting.address, parting.target}),
                std::max({extent.end, parting.address, parting.target})};
    }
    const uintptr_t memory = patch::map_near(extent, size);
    if (memory == 0) return false;
    *reinterpret_cast<void (**)()>(memory) = before;
    for (uintptr_t stub = memory; const auto& parting : near)
      write_stub(patch::Emitter(stub += kStubSize), parting, memory);
    if (mprotect(reinterpret_cast<void*>(memory), size, PROT_READ | PROT_EXEC) != 0) return false;
    for (uintptr_t stub = memory; const auto& parting : near) {
      if (!divert(parting, stub += kStubSize)) return false;
    }
    partings = {far, partings.end()};
  }
  return true;
}

}  // namespace coshim::overlap
