// core_file.h: the memory and kernel threads of a process that has been dumped.
#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace coshim::inspect {

class CoreFile {
 public:
  // Throws Failure.
  explicit CoreFile(const std::string& path);

  // Code and constants are not dumped, and come from the files that were mapped.
  size_t read_some(uintptr_t address, void* buffer, size_t bytes) const;

  pid_t pid = 0;
  std::string name;
  std::string maps;  // its files, in the form of /proc/PID/maps
  std::map<pid_t, user_regs_struct> registers;

 private:
  using Ranges = std::map<uintptr_t, std::string_view>;

  // Empty if it cannot be read.
  std::string_view map_file(const std::string& path);
  void read_note(unsigned type, std::string_view note);
  void read_file_note(std::string_view note);

  std::vector<std::shared_ptr<void>> mappings_;
  Ranges dumped_, from_files_;
};

}  // namespace coshim::inspect
