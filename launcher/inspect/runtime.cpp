#include "launcher/inspect/runtime.h"

#include <algorithm>
#include <cstring>
#include <map>

namespace coshim::inspect {
namespace {

constexpr size_t kMostTasks = 1 << 20;
constexpr int kMostWalks = 8;
constexpr size_t kMostDescriptors = 64;
constexpr size_t kMostLoops = 1 << 16;
constexpr size_t kLargestRecord = 1 << 12;

template <size_t kSize>
std::string text_of(const char (&text)[kSize]) {
  return {text, strnlen(text, kSize)};
}

std::string name_at(const std::vector<std::string>& names, uint64_t index) {
  return index < names.size() ? names[index] : "unknown";
}

// The address that the image's note points to, or 0.
uintptr_t find_description(const Process& process, const Image& image) {
  struct Note {
    Elf64_Nhdr header;
    char name[8];
    int32_t distance;
  } note{};
  for (const Elf64_Phdr& segment : image.segments) {
    if (segment.p_type != PT_NOTE || segment.p_align != 4) continue;
    const uintptr_t start = image.bias + segment.p_vaddr;
    const auto padded = [](uint64_t size) { return (size + 3) & ~3; };
    for (uintptr_t at = start; at - start < std::min(segment.p_memsz, kPageBytes) && process.read(at, note);
         at += sizeof note.header + padded(note.header.n_namesz) + padded(note.header.n_descsz)) {
      if (note.header.n_namesz == sizeof kNoteName && text_of(note.name) == kNoteName)
        return at + offsetof(Note, distance) + note.distance;
    }
  }
  return 0;
}

}  // namespace

uint64_t Task::operator[](Field field) const {
  uint64_t value = 0;
  if (field.offset < bytes.size())
    bytes.copy(reinterpret_cast<char*>(&value), std::min<size_t>(field.size, sizeof value), field.offset);
  return value;
}

Runtime::Runtime(Process process) : process_(std::move(process)), program_(process_.name()) {
  for (const Image& image : process_.images()) {
    library_ = &image;
    layout_address_ = find_description(process_, image);
    if (layout_address_ != 0) break;
  }
  const std::string who = "process " + std::to_string(process_.pid()) + " (" + printable(program_) + ")";
  if (layout_address_ == 0) throw NotShimmed(kExitFailed, who + " is not running under coshim");
  process_.read(layout_address_, layout_);
  if (layout_.format != kFormat || text_of(layout_.entries) != COSHIM_ENTRIES) {
    throw Failure(kExitFailed,
                  who + " runs another version of coshim (" + printable(text_of(layout_.release)) +
                      "), which this one (" COSHIM_VERSION ") cannot read: use the launcher that came with " +
                      printable(library_->path));
  }
  if (!library_->contains(layout_.status.value))
    throw NotShimmed(kExitFailed, who + " is still being loaded");
  wait_reasons_ = split(text_of(layout_.wait_reasons), ' ');
}

uint64_t Runtime::read(uintptr_t object, Field field) const {
  uint64_t value = 0;
  process_.read_some(object + field.offset, &value, std::min<size_t>(field.size, sizeof value));
  return value;
}

std::string Runtime::mode() const {
  return name_at(split(text_of(layout_.modes), ' '), read(layout_.status.value, layout_.status_mode));
}

Heading Runtime::heading() const {
  Description now{};
  if (!process_.read(layout_address_, now) || memcmp(now.entries, layout_.entries, sizeof now.entries) != 0) {
    throw ProcessGone(kExitFailed,
                      "process " + std::to_string(process_.pid()) + " has executed another program");
  }
  char reason[kLargestRecord] = {};
  process_.read_some(layout_.status.value + layout_.status_reason.offset, reason,
                     std::min<size_t>(layout_.status_reason.size, sizeof reason));
  return {process_.pid(), process_.name(), text_of(layout_.release), mode(), text_of(reason)};
}

std::vector<Counter> Runtime::counters() const {
  std::vector<Counter> all = {{"coroutines"}};
  for (const std::string& name : split(text_of(layout_.counters), ' ')) all.push_back({name});
  const size_t first_of_loops = all.size();
  for (const std::string& name : split(text_of(layout_.loop_counters), ' ')) all.push_back({name});

  const auto add = [&](uintptr_t address, size_t first, size_t end) {
    std::vector<uint64_t> values(end - first);
    process_.read_some(address, values.data(), values.size() * sizeof values[0]);
    for (const uint64_t value : values) all[first++].value += value;
  };
  add(layout_.status.value + layout_.status_counters.offset, 1, first_of_loops);
  uintptr_t loop = read(layout_.status.value, layout_.status_last_loop);
  for (size_t seen = 0; loop != 0 && seen < kMostLoops; ++seen, loop = read(loop, layout_.loop_before))
    add(loop + layout_.loop_counts.offset, first_of_loops, all.size());

  int64_t alive = 0;
  for (const Counter& counter : all) {
    if (counter.name == "coroutines_started") alive += counter.value;
    if (counter.name == "coroutines_finished") alive -= counter.value;
  }
  all[0].value = std::max<int64_t>(alive, 0);
  return all;
}

std::optional<Task> Runtime::read_task(uintptr_t address, bool is_thread, Field whole) const {
  const size_t size = whole.size;
  Task task = {address, is_thread, std::string(std::min(size, kLargestRecord), '\0')};
  if (process_.read_some(address, task.bytes.data(), task.bytes.size()) != size) return std::nullopt;
  return task;
}

std::vector<Task> Runtime::threads() const {
  const uintptr_t table = layout_.table.value;
  std::vector<uintptr_t> slots(std::min(read(table, layout_.table_used), kMostTasks));
  process_.read_some(read(table, layout_.table_slots), slots.data(), slots.size() * sizeof slots[0]);
  const uint64_t main_id = read(table, layout_.table_process_id);
  const uint64_t base_id = read(table, layout_.table_base_id);
  std::vector<Task> all;
  for (size_t index = 0; index < slots.size(); ++index) {
    if (slots[index] % 2 != 0) continue;
    std::optional<Task> task = read_task(slots[index], true, layout_.thread_whole);
    if (task && id_of(*task) == (index == 0 ? main_id : base_id + index)) all.push_back(std::move(*task));
  }
  return all;
}

// A connection that ends takes the way to the rest of the list with it, so the walk may have to start again.
std::vector<Task> Runtime::walk(uintptr_t head, Field whole, Field next, Field id) const {
  std::map<uint64_t, Task> found;
  bool is_broken = true;
  for (int round = 0; is_broken && round < kMostWalks; ++round) {
    uintptr_t address = read(head, {0, sizeof address});
    uintptr_t link = head;
    is_broken = false;
    for (size_t seen = 0; address != 0; ++seen) {
      std::optional<Task> task = read_task(address, false, whole);
      is_broken = !task || read(link, {0, sizeof address}) != address || seen == kMostTasks;
      if (is_broken) break;
      link = address + next.offset;
      address = (*task)[next];
      found.insert_or_assign((*task)[id], std::move(*task));
    }
  }
  std::vector<Task> all;
  all.reserve(found.size());
  for (auto& [key, task] : found) all.push_back(std::move(task));
  return all;
}

std::vector<Task> Runtime::connections() const {
  return walk(layout_.connections.value + layout_.connections_first.offset, layout_.connection_whole,
              layout_.connection_next, layout_.connection_id);
}

std::vector<Task> Runtime::jobs() const {
  return walk(layout_.jobs.value, layout_.job_whole, layout_.job_next, layout_.job_id);
}

std::vector<Task> Runtime::tasks() const {
  const std::string now = mode();
  return now == "threads" ? threads() : now == "overlap" ? connections() : std::vector<Task>{};
}

std::optional<Task> Runtime::read_again(const Task& task) const {
  std::optional<Task> again =
      read_task(task.address, task.is_thread, {0, static_cast<uint32_t>(task.bytes.size())});
  return again && id_of(*again) == id_of(task) ? again : std::nullopt;
}

uint64_t Runtime::id_of(const Task& task) const {
  return task[task.is_thread ? layout_.thread_id : layout_.connection_id];
}

std::string Runtime::name_of(const Task& task) const {
  if (!task.is_thread) return program_;
  const std::string name = task.bytes.substr(layout_.thread_name.offset, layout_.thread_name.size);
  return name.substr(0, name.find('\0'));
}

std::string Runtime::wait_reason_of(const Task& task) const {
  const bool is_parked = task[layout_.task_wake] == 0 && !task[layout_.task_on_cpu];
  return is_parked ? name_at(wait_reasons_, task[layout_.task_wait_reason]) : "";
}

std::optional<int> Runtime::client_of(const Task& task) const {
  const uint64_t client = task[layout_.connection_client];
  uintptr_t descriptor = task.is_thread ? 0 : task[layout_.connection_descriptors];
  for (size_t seen = 0; descriptor != 0 && seen < kMostDescriptors; ++seen) {
    if (read(descriptor, layout_.descriptor_fd) == client) return client;
    descriptor = read(descriptor, layout_.descriptor_next);
  }
  return std::nullopt;
}

std::string Runtime::dedication_of(const Task& task) const {
  if (!task.is_thread || task[layout_.thread_own_worker] == 0) return "";
  char what[128] = {};
  process_.read_some(task[layout_.thread_dedicated_for], what, sizeof what);
  return what[0] != '\0' ? text_of(what) : "has state in the kernel";
}

pid_t Runtime::kernel_thread_of(const Task& task) const {
  if (!task.is_thread) return process_.pid();
  const Field worker = task[layout_.task_on_cpu] ? layout_.task_loop : layout_.thread_own_worker;
  return process_.translate(read(task[worker], layout_.worker_kernel_id));
}

}  // namespace coshim::inspect
