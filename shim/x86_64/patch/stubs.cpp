#include "shim/x86_64/patch/stubs.h"

#include <sys/mman.h>

#include <algorithm>

namespace coshim::patch {
namespace {

using code::Module;
using code::Range;

constexpr size_t kPageSize = 4096;
constexpr size_t kCallSequenceSize = 28;  // From the first `lea` up to the `syscall`.
constexpr size_t kHeaderSize = 8;         // The entry's address.
constexpr int kReadExecute = PROT_READ | PROT_EXEC;

void write_call_sequence(Emitter& out, uintptr_t return_address, uintptr_t entry_slot) {
  out.bytes({0x48, 0x8d, 0x64, 0x24, 0x80});  // lea -128(%rsp), %rsp
  out.bytes({0x4c, 0x8d, 0x1d});              // lea return_address(%rip), %r11
  out.displacement(return_address);
  out.bytes({0xff, 0x15});  // call *entry_slot(%rip)
  out.displacement(entry_slot);
  out.bytes({0x48, 0x8d, 0xa4, 0x24, 0x80, 0x00, 0x00, 0x00});  // lea 128(%rsp), %rsp
  out.bytes({0xe3, kSyscallSize});                              // jrcxz done
}

// Everything that the stubs refer to, and that refers to them.
Range extent_of(const Plan& plan) {
  Range extent{plan.windows().front().begin(), plan.windows().back().end()};
  const auto include = [&](uintptr_t address) {
    if (address != 0) extent = {std::min(extent.begin, address), std::max(extent.end, address)};
  };
  for (const Window& window : plan.windows()) {
    include(window.island);
    for (const Step& step : window.steps) include(step.target);
  }
  return extent;
}

// Writable pages within reach of all of `extent` by 32-bit displacements, or 0 if there is no room.
uintptr_t map_near(Range extent, size_t size) {
  const auto attempt = [&](uintptr_t hint) -> uintptr_t {
    void* memory = mmap(reinterpret_cast<void*>(hint & -kPageSize), size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return 0;
    const auto begin = reinterpret_cast<uintptr_t>(memory);
    const size_t span = std::max(extent.end, begin + size) - std::min(extent.begin, begin);
    if (span < INT32_MAX - kPageSize) return begin;
    munmap(memory, size);
    return 0;
  };
  // The kernel's own choice is near a library, unless the program has mapped gigabytes since it started.
  uintptr_t memory = attempt(0);
  // Above comes last, since the heap grows up from the program.
  for (const bool is_below : {true, false}) {
    const size_t farthest = is_below ? std::min<size_t>(extent.begin, INT32_MAX) : INT32_MAX;
    for (size_t distance = size; memory == 0 && distance < farthest; distance += distance / 4)
      memory = attempt(is_below ? extent.begin - distance : extent.end + distance);
  }
  return memory;
}

// Returns the address of the first segment that was refused, or 0.
uintptr_t protect_code(std::span<const Module> modules, int added) {
  for (const Module& module : modules) {
    for (const Elf64_Phdr& segment : module.headers()) {
      if (!Module::is_code(segment)) continue;
      const Range range = module.range_of(segment);
      const uintptr_t page = range.begin & -kPageSize;
      const int usual = kReadExecute | (segment.p_flags & PF_W ? PROT_WRITE : 0);
      if (mprotect(reinterpret_cast<void*>(page), range.end - page, usual | added) != 0) return range.begin;
    }
  }
  return 0;
}

}  // namespace

std::optional<Refusal> Stubs::install(const Plan& plan, std::span<const Module> modules, void (*entry)()) {
  if (plan.windows().empty()) return Refusal{"libc holds no system calls", modules.front().base()};
  const size_t size = kHeaderSize + plan.step_count() * (sizeof(Point) + kMaxInstructionSize) +
                      plan.windows().size() * (2 * sizeof(Point) + kCallSequenceSize + kJumpSize);
  const Range extent = extent_of(plan);
  const uintptr_t memory = map_near(extent, size);
  if (memory == 0) return Refusal{"there is no free memory within 2 GiB of libc", extent.begin};
  write(plan, memory, entry);

  // The code stays executable throughout, since mprotect and memcpy are part of it.
  const bool sealed = mprotect(reinterpret_cast<void*>(memory), size, kReadExecute) == 0;
  const uintptr_t refused = sealed ? protect_code(modules, PROT_WRITE) : extent.begin;
  if (refused != 0) {
    if (sealed) protect_code(modules, 0);
    *this = {};
    munmap(reinterpret_cast<void*>(memory), size);
    return Refusal{"the system's policy forbids changing code", refused};
  }
  divert(plan);
  protect_code(modules, 0);
  return std::nullopt;
}

void Stubs::write(const Plan& plan, uintptr_t memory, void (*entry)()) {
  *reinterpret_cast<void (**)()>(memory) = entry;
  auto* const islands = reinterpret_cast<Point*>(memory + kHeaderSize);
  Point* next = islands;
  for (const Window& window : plan.windows()) {
    if (window.island != 0) *next++ = {window.begin(), window.island, window.island};
  }
  islands_ = {islands, next};

  Point* const points = next;
  code_.begin = reinterpret_cast<uintptr_t>(points + plan.step_count() + plan.windows().size());
  Emitter out(code_.begin);
  for (const Window& window : plan.windows()) {
    for (const Step& step : window.steps) {
      const uintptr_t start = out.position();
      if (step.kind == Step::kSyscall) write_call_sequence(out, step.end(), memory);
      *next++ = {step.address, out.position(), start};
      out.relocate(step);
      if (step.kind == Step::kSyscall) *next++ = {step.end(), out.position(), out.position()};
    }
    out.jump(window.end());
  }
  code_.end = out.position();
  points_ = {points, next};
}

void Stubs::divert(const Plan& plan) const {
  const Point* first = points_.data();
  for (const Window& window : plan.windows()) {
    Emitter(window.island != 0 ? window.island : window.begin()).jump(first->resume);
    if (window.island != 0) Emitter(window.begin()).short_jump(window.island);
    first += window.steps.size() + 1;
  }
}

const Stubs::Point* Stubs::island_at(uintptr_t pc) const {
  const auto island = std::ranges::find(islands_, pc, &Point::moved);
  return island != islands_.end() ? &*island : nullptr;
}

uintptr_t Stubs::original_address(uintptr_t pc) const {
  if (!code_.contains(pc)) {
    const Point* island = island_at(pc);
    return island != nullptr ? island->original : pc;
  }
  const auto point = std::ranges::partition_point(points_, [&](const Point& p) { return p.moved < pc; });
  return point != points_.end() && point->moved == pc ? point->original : pc;
}

uintptr_t Stubs::resume_address(uintptr_t pc) const {
  const auto point = std::ranges::partition_point(points_, [&](const Point& p) { return p.original < pc; });
  return point != points_.end() && point->original == pc ? point->resume : pc;
}

}  // namespace coshim::patch
