// Reads the kernel's text files without stdio.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace coshim {

class TextFile {
 public:
  explicit TextFile(const char* path);
  TextFile(const TextFile&) = delete;
  ~TextFile();

  bool is_open() const { return fd_ >= 0; }
  // Valid until the next call. Only the start of a very long line is returned.
  std::optional<std::string_view> next_line();

 private:
  long fd_;
  size_t begin_ = 0;
  size_t end_ = 0;
  bool skipping_ = false;
  char buffer_[1024];
};

}  // namespace coshim
