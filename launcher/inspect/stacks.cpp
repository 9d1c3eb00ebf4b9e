// A coroutine's stack is read while the process runs, and its record is read again afterwards: if that
// shows that it has moved, the attempt is repeated. Only one that is running the program's own code has
// its registers nowhere but in the processor, and has to be stopped.
#include "launcher/inspect/stacks.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "launcher/inspect/rows.h"
#include "launcher/inspect/snapshots.h"
#include "launcher/inspect/symbols.h"

namespace coshim::inspect {
namespace {

constexpr int kAttempts = 16;

struct Attempt {
  Trace trace;
  std::string problem;
  bool is_final = false;
};

class Tracer {
 public:
  explicit Tracer(const Runtime& runtime)
      : runtime_(runtime), layout_(runtime.layout()), unwinder_(runtime.process()) {}

  // Brings `task` up to date. Empty if the coroutine has ended.
  std::optional<Attempt> trace(Task& task) {
    Attempt attempt;
    for (int i = 0; i < kAttempts && !attempt.is_final; ++i) {
      std::optional<Task> now = runtime_.read_again(task);
      if (!now) return std::nullopt;
      task = std::move(*now);
      Attempt next = is_at_rest(task) ? trace_at_rest(task) : trace_running(task);
      // A trace that stops short twice in the same way was not torn.
      const bool has_frames = !next.trace.addresses.empty();
      next.is_final |= has_frames && next.trace.addresses == attempt.trace.addresses;
      if (has_frames || attempt.trace.addresses.empty()) attempt = std::move(next);
    }
    return attempt;
  }

 private:
  static Attempt elusive() { return {{}, "it moves too fast to be read", false}; }

  bool has_saved_registers(const Task& task) const {
    return task.is_thread && (task[layout_.thread_gate] || task[layout_.thread_trap]);
  }

  bool is_at_rest(const Task& task) const {
    return !task[layout_.task_on_cpu] || (has_saved_registers(task) && task[layout_.thread_in_runtime]);
  }

  Attempt unwind(const Snapshot& snapshot) {
    Trace trace = unwinder_.unwind(snapshot);
    const bool is_in_program = !std::ranges::all_of(
        trace.addresses, [&](uintptr_t address) { return runtime_.library().contains(address); });
    if (!is_in_program) return {{}, "it is inside the runtime", false};
    if (trace.is_complete) return {std::move(trace), "", true};
    const bool is_deep = trace.addresses.size() == Unwinder::kMostFrames;
    return {std::move(trace), is_deep ? "the stack is deeper than this" : "the caller cannot be found",
            is_deep};
  }

  Attempt trace_at_rest(const Task& task) {
    const Snapshot snapshot = snapshot_of(runtime_, task);
    const std::optional<Task> after = runtime_.read_again(task);
    if (!after) return elusive();
    const bool is_off_cpu = !task[layout_.task_on_cpu] && !(*after)[layout_.task_on_cpu];
    const auto is_same = [&](Field field) { return task[field] == (*after)[field]; };
    const bool stayed = is_off_cpu && is_same(layout_.task_last_ran) && is_same(layout_.task_saved_frames);
    const bool seems_still = has_saved_registers(task) && is_at_rest(*after) &&
                             is_same(layout_.thread_gate) && is_same(layout_.thread_trap);
    return snapshot.registers[kInstructionPointer] != 0 && (stayed || seems_still) ? unwind(snapshot)
                                                                                   : elusive();
  }

  Attempt trace_running(const Task& task) {
    const pid_t thread = runtime_.kernel_thread_of(task);
    const auto is_still_running = [&] {
      const std::optional<Task> now = runtime_.read_again(task);
      return now && !is_at_rest(*now) && (*now)[layout_.task_loop] == task[layout_.task_loop];
    };
    if (const auto& core = runtime_.process().core()) {
      if (!core->registers.contains(thread)) return {{}, "its kernel thread is not in the core file", true};
      Snapshot snapshot = snapshot_of(runtime_, core->registers.at(thread));
      leave_stub(runtime_, snapshot);
      return unwind(snapshot);
    }
    if (const auto call = blocked_call(runtime_.process(), thread)) {
      Snapshot snapshot = snapshot_of(runtime_, *call);
      if (!is_still_running()) return elusive();
      leave_stub(runtime_, snapshot);
      Attempt attempt = unwind(snapshot);
      if (attempt.is_final || !call->survives_stop()) return attempt;
    }
    std::optional<Snapshot> snapshot;
    const int error = while_stopped(thread, is_still_running, [&](const user_regs_struct& registers) {
      const std::optional<Task> now = runtime_.read_again(task);
      if (!now || (*now)[layout_.task_loop] != task[layout_.task_loop]) return;
      const bool is_trapped = task.is_thread && (*now)[layout_.thread_trap] != 0;
      const bool has_left = is_trapped || !(*now)[layout_.task_on_cpu];
      snapshot = has_left ? snapshot_of(runtime_, *now) : snapshot_of(runtime_, registers);
    });
    if (error == EPERM) return {{}, "it is running, and a debugger or a policy keeps us from stopping it"};
    if (error == ETIMEDOUT) return {{}, "it is running, and did not stop in time", true};
    if (!snapshot) return elusive();
    leave_stub(runtime_, *snapshot);
    return unwind(*snapshot);
  }

  const Runtime& runtime_;
  const Description& layout_;
  Unwinder unwinder_;
};

// Of the runtime's frames, only a hook that the program called stays: it stands for libc's function.
void hide_runtime(const Image& library, Symbols& symbols, std::vector<uintptr_t>& addresses) {
  const auto is_ours = [&](uintptr_t address) { return library.contains(address); };
  auto first_kept = std::ranges::find_if_not(addresses, is_ours);
  addresses.erase(std::remove_if(first_kept, addresses.end(), is_ours), addresses.end());
  if (first_kept == addresses.begin()) return;
  const std::string& entry = symbols.symbol_at(first_kept[-1]).function;
  if (!entry.empty() && entry.find("coshim") == std::string::npos) --first_kept;
  addresses.erase(addresses.begin(), first_kept);
}

}  // namespace

std::vector<Stack> collect_stacks(const Runtime& runtime) {
  Tracer tracer(runtime);
  Symbols symbols(runtime.process());
  std::map<std::pair<std::vector<uintptr_t>, std::string>, std::vector<Row>> groups;
  for (Task& task : runtime.tasks()) {
    std::optional<Attempt> attempt = tracer.trace(task);
    if (!attempt) continue;
    hide_runtime(runtime.library(), symbols, attempt->trace.addresses);
    groups[{attempt->trace.addresses, attempt->problem}].push_back(summarise(runtime, task));
  }

  std::vector<Stack> stacks;
  for (auto& [key, rows] : groups) {
    Stack& stack = stacks.emplace_back(Stack{std::move(rows), {}, key.second});
    for (const uintptr_t address : key.first) {
      const std::vector<Frame> frames = runtime.library().contains(address)
                                            ? std::vector{symbols.symbol_at(address)}
                                            : symbols.frames_at(address);
      stack.frames.insert(stack.frames.end(), frames.begin(), frames.end());
    }
  }
  std::ranges::sort(stacks, {}, [](const Stack& stack) {
    return std::pair(-std::ssize(stack.coroutines), stack.coroutines[0].id);
  });
  return stacks;
}

}  // namespace coshim::inspect
