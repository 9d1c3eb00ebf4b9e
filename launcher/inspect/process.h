// process.h: another process, as /proc and process_vm_readv or a core file show it. Nothing here disturbs it.
#pragma once

#include <elf.h>
#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <string>
#include <vector>

#include "launcher/failure.h"
#include "launcher/inspect/core_file.h"
#include "launcher/inspect/proc.h"

namespace coshim::inspect {

inline constexpr size_t kPageBytes = 4096;

// A program or library, as it lies in memory.
struct Image {
  std::string path;
  std::string first_mapping;  // its name under /proc/PID/map_files
  ino_t inode = 0;
  uintptr_t begin = 0;
  uintptr_t end = 0;
  uintptr_t bias = 0;
  std::vector<Elf64_Phdr> segments;

  bool contains(uintptr_t address) const { return address >= begin && address < end; }
};

class ProcessGone : public Failure {
 public:
  using Failure::Failure;
};

// Throws ProcessGone once the process has ended, and Failure if it may not be read.
class Process {
 public:
  explicit Process(pid_t pid);
  // It then has no entries in /proc.
  explicit Process(const std::string& core_path);

  const std::optional<CoreFile>& core() const { return core_; }
  pid_t pid() const { return pid_; }
  // A kernel thread that has not ended, as the first one may have.
  pid_t live_thread() const { return live_thread_; }
  std::string path_of(const std::string& entry) const;
  // The text of an entry of /proc/PID, or nothing.
  std::string read_entry(const std::string& entry) const;
  std::string name() const;
  std::vector<pid_t> kernel_threads() const;
  // Our number for a kernel thread that the process, in its own namespace, calls `id`. 0 if it has none.
  pid_t translate(pid_t id) const;
  // The same for another process in its namespace, which must have this name.
  pid_t find_neighbour(pid_t id, const std::string& name) const;
  // What its CLOCK_MONOTONIC shows, in nanoseconds.
  int64_t monotonic_now() const;

  // Stops at the first page that is not there.
  size_t read_some(uintptr_t address, void* buffer, size_t bytes) const;
  template <class T>
  bool read(uintptr_t address, T& value) const {
    return read_some(address, &value, sizeof value) == sizeof value;
  }

  const std::vector<Image>& images() const { return images_; }
  const Image* image_at(uintptr_t address) const;

 private:
  [[noreturn]] void fail(int error) const;
  bool read_headers(Image& image) const;
  void find_images(const std::string& maps);

  std::optional<CoreFile> core_;
  pid_t pid_;
  pid_t live_thread_;
  int64_t clock_offset_ = 0;
  std::vector<Image> images_;
};

}  // namespace coshim::inspect
