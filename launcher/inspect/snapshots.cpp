#include "launcher/inspect/snapshots.h"

#include <algorithm>

namespace coshim::inspect {
namespace {

// Outer frames change least, and are read as the walk reaches them.
constexpr size_t kParkedStackBytes = 2 << 10;
constexpr size_t kRunningStackBytes = 32 << 10;
constexpr size_t kLargestSavedStack = 64 << 20;

// `source` is where the bytes that belong at `address` are now.
Snapshot copy_stack(const Runtime& runtime, uintptr_t address, uintptr_t source, size_t bytes) {
  Snapshot snapshot{{}, address, std::string(bytes, '\0')};
  snapshot.stack.resize(runtime.process().read_some(source, snapshot.stack.data(), bytes));
  return snapshot;
}

// Takes the registers from a frame that lies at the start of the copied stack.
Snapshot load(Snapshot snapshot, const FrameLayout& frame) {
  snapshot.registers[kStackPointer] = snapshot.stack_address + frame.size;
  for (size_t number = 0; number < frame.saved_at.size(); ++number) {
    if (const size_t offset = frame.saved_at[number]; offset != 0 && offset < snapshot.stack.size())
      snapshot.stack.copy(reinterpret_cast<char*>(&snapshot.registers[number]), sizeof(uintptr_t), offset);
  }
  return snapshot;
}

Snapshot from_trap(const Runtime& runtime, uintptr_t context) {
  const auto registers =
      load(copy_stack(runtime, 0, context, kParkedStackBytes), runtime.layout().trap).registers;
  Snapshot snapshot =
      copy_stack(runtime, registers[kStackPointer], registers[kStackPointer], kParkedStackBytes);
  snapshot.registers = registers;
  return snapshot;
}

Snapshot from_context(const Runtime& runtime, const Task& task) {
  const Description& layout = runtime.layout();
  const uintptr_t bottom = task[layout.task_stack_pointer];
  const uintptr_t shared = task[layout.task_shared_stack];
  const auto is_in_place = [&] {
    return shared == 0 ||
           runtime.read(shared, layout.shared_occupant) == task.address + layout.task_context.offset;
  };
  const bool was_in_place = is_in_place();
  const uintptr_t source = was_in_place ? bottom : task[layout.task_saved_frames];
  const size_t bytes = shared == 0 ? kParkedStackBytes : runtime.read(shared, layout.shared_top) - bottom;
  Snapshot snapshot =
      load(copy_stack(runtime, bottom, source, std::min(bytes, kLargestSavedStack)), layout.context);
  snapshot.registers[kInstructionPointer] -= 1;  // into the call
  return is_in_place() == was_in_place ? snapshot : Snapshot{};
}

}  // namespace

Snapshot snapshot_of(const Runtime& runtime, const Task& task) {
  const Description& layout = runtime.layout();
  if (const uintptr_t trap = task.is_thread ? task[layout.thread_trap] : 0)
    return from_trap(runtime, trap + layout.trap_context.offset);
  if (const uintptr_t gate = task.is_thread ? task[layout.thread_gate] : 0)
    return load(copy_stack(runtime, gate, gate, kParkedStackBytes), layout.gate);
  return from_context(runtime, task);
}

Snapshot snapshot_of(const Runtime& runtime, const BlockedCall& call) {
  user_regs_struct registers{};
  registers.rsp = call.stack_pointer;
  registers.rip = call.instruction_pointer;
  return snapshot_of(runtime, registers);
}

Snapshot snapshot_of(const Runtime& runtime, const user_regs_struct& registers) {
  const user_regs_struct& r = registers;
  Snapshot snapshot = copy_stack(runtime, r.rsp, r.rsp, kRunningStackBytes);
  snapshot.registers = {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                        r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
  return snapshot;
}

void leave_stub(const Runtime& runtime, Snapshot& snapshot) {
  constexpr size_t kMostPoints = 1 << 16;
  const Description& layout = runtime.layout();
  const uintptr_t begin = runtime.read(layout.stubs.value, layout.stubs_begin);
  const uintptr_t end = runtime.read(layout.stubs.value, layout.stubs_end);
  const auto is_in_stub = [&](uintptr_t address) { return address >= begin && address < end; };
  uintptr_t& pc = snapshot.registers[kInstructionPointer];

  // A jump into or out of a stub is as good as taken.
  struct [[gnu::packed]] {
    uint8_t opcode;
    int32_t distance;
  } jump{};
  if (runtime.process().read(pc, jump) && jump.opcode == layout.stub.jump) {
    const uintptr_t target = pc + sizeof jump + jump.distance;
    if (is_in_stub(pc) || is_in_stub(target)) pc = target;
  }
  if (!is_in_stub(pc)) return;

  const uintptr_t first = runtime.read(layout.stubs.value, layout.stubs_points);
  std::vector<StubPoint> points(std::min((begin - first) / sizeof(StubPoint), kMostPoints));
  runtime.process().read_some(first, points.data(), points.size() * sizeof(StubPoint));
  const auto after = std::ranges::upper_bound(points, pc, {}, &StubPoint::resume);
  if (after == points.begin()) return;
  const StubPoint& point = after[-1];
  if (pc > point.resume && pc + layout.stub.branch_bytes < point.moved)
    snapshot.registers[kStackPointer] += layout.stub.red_zone;
  pc = point.original;
}

}  // namespace coshim::inspect
