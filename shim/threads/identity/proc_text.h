// What the files in a thread's folder of /proc say: a kernel thread's text, with this thread's facts put in.
#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

#include "core/memory.h"
#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

// The last is not in /proc: it is a cgroup's list of threads.
enum class ThreadFile : uint8_t { kFolder, kName, kStat, kStatus, kChildren, kMembers };

// Of any length, in the runtime's memory.
class Text {
 public:
  Text() = default;
  Text(const Text&) = delete;
  ~Text() { release(start_, capacity_); }

  void swap(Text& other);
  void append(std::initializer_list<std::string_view> parts);
  // False if memory ran out.
  bool is_whole() const { return is_whole_; }
  std::string_view view() const { return {start_, size_}; }

 private:
  char* start_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  bool is_whole_ = true;
};

// False if there is no such thread.
bool describe_thread(pid_t id, ThreadFile file, std::string_view model, Text& text);

}  // namespace coshim::threads
