#include "shim/x86_64/overlap_entry.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "shim/overlap/calls.h"
#include "shim/x86_64/machine.h"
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

constexpr uintptr_t kPage = 4096;
constexpr size_t kStubSize = 80;
constexpr int64_t kReach = 1 << 30;  // Half of a displacement's, which leaves the rest for the module.

// Returns 0 if there is no room. It looks only downwards, since the heap grows up from the program.
uintptr_t map_below(uintptr_t address, size_t size) {
  for (uintptr_t distance = size; distance < std::min<uintptr_t>(address, kReach); distance += distance / 4) {
    void* wanted = reinterpret_cast<void*>((address - distance) & -kPage);
    constexpr int kFlags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    if (mmap(wanted, size, PROT_READ | PROT_WRITE, kFlags, -1, 0) == wanted)
      return reinterpret_cast<uintptr_t>(wanted);
  }
  return 0;
}

// It is entered as a function is, and keeps every register that can hold an argument.
void write_stub(patch::Emitter out, const analysis::Parting& parting, uintptr_t slot_of_before) {
  out.bytes({0x50, 0x57, 0x56, 0x52, 0x51, 0x41, 0x50, 0x41, 0x51, 0x41, 0x52});  // push rax, rdi ... r10
  out.bytes({0x55, 0x48, 0x89, 0xe5});                                            // push %rbp; mov %rsp, %rbp
  out.bytes({0x48, 0x81, 0xec, 0x00, 0x02, 0x00, 0x00});                          // sub $512, %rsp
  out.bytes({0x48, 0x83, 0xe4, 0xf0});                                            // and $-16, %rsp
  out.bytes({0x48, 0x0f, 0xae, 0x04, 0x24});                                      // fxsave64 (%rsp)
  out.bytes({0xff, 0x15});  // call *slot_of_before(%rip)
  out.displacement(slot_of_before);
  out.bytes({0x48, 0x0f, 0xae, 0x0c, 0x24, 0xc9});                                // fxrstor64 (%rsp); leave
  out.bytes({0x41, 0x5a, 0x41, 0x59, 0x41, 0x58, 0x59, 0x5a, 0x5e, 0x5f, 0x58});  // pop them
  if (!parting.is_through_slot) return out.jump(parting.target);
  out.bytes({0xff, 0x25});  // jmp *target(%rip)
  out.displacement(parting.target);
}

// A call keeps its return address.
bool divert(const analysis::Parting& parting, uintptr_t stub) {
  void* page = reinterpret_cast<void*>(parting.address & -kPage);
  const size_t size = parting.address % kPage + parting.length;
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
      return std::abs(static_cast<int64_t>(parting.address - first)) > kReach / 4;
    });
    const std::span near(partings.begin(), far);
    const size_t size = (near.size() + 1) * kStubSize;
    const uintptr_t memory = map_below(first, size);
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
