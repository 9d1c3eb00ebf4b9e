// runtime.h: the library's structures in another process, read through its Description.
//
// The process goes on running, so anything read may be torn or freed. Every walk is bounded, and no
// value is trusted further than as an address to try.
#pragma once

#include <optional>

#include "launcher/inspect/process.h"
#include "launcher/inspect/report.h"
#include "shim/inspect/description.h"

namespace coshim::inspect {

// A copy of one coroutine's record.
struct Task {
  uintptr_t address = 0;
  bool is_thread = false;
  std::string bytes;

  uint64_t operator[](Field field) const;
};

struct NotShimmed : Failure {
  using Failure::Failure;
};

class Runtime {
 public:
  // Throws Failure if the process is not shimmed, or by a version that cannot be read.
  explicit Runtime(Process process);
  explicit Runtime(pid_t pid) : Runtime(Process(pid)) {}
  Runtime(const Runtime&) = delete;

  const Process& process() const { return process_; }
  const Description& layout() const { return layout_; }
  const Image& library() const { return *library_; }
  // 0 if it cannot be read.
  uint64_t read(uintptr_t object, Field field) const;

  Heading heading() const;
  std::vector<Counter> counters() const;
  std::vector<Task> tasks() const;
  // The coroutines of queueing's helper process.
  std::vector<Task> jobs() const;
  // Empty if the coroutine has ended.
  std::optional<Task> read_again(const Task& task) const;

  uint64_t id_of(const Task& task) const;
  std::string name_of(const Task& task) const;
  // Empty unless it is parked.
  std::string wait_reason_of(const Task& task) const;
  // The descriptor that a connection was accepted with, unless it has closed it.
  std::optional<int> client_of(const Task& task) const;
  // Why it has a kernel thread of its own, after the words "a thread". Empty if it has none.
  std::string dedication_of(const Task& task) const;
  // Of one that is on a CPU or has its own.
  pid_t kernel_thread_of(const Task& task) const;

 private:
  std::string mode() const;
  std::optional<Task> read_task(uintptr_t address, bool is_thread, Field whole) const;
  std::vector<Task> threads() const;
  std::vector<Task> connections() const;
  std::vector<Task> walk(uintptr_t head, Field whole, Field next, Field id) const;

  Process process_;
  const Image* library_ = nullptr;
  uintptr_t layout_address_ = 0;
  Description layout_{};
  std::string program_;
  std::vector<std::string> wait_reasons_;
};

}  // namespace coshim::inspect
