// Text without stdio, which belongs to the program.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace coshim {

// One line of text. What does not fit is cut, and control characters become '?'.
class Line {
 public:
  template <class... Parts>
  explicit Line(const Parts&... parts) {
    (append(parts), ...);
  }

  const char* c_str() const { return text_; }
  void write_to(int fd);

 private:
  void append(std::string_view text);
  void append(const void* address);
  void append(const char* text) { append(std::string_view(text)); }
  void append(std::integral auto number) { append_number(static_cast<int64_t>(number), 10); }
  void append_number(int64_t number, int base);

  char text_[512] = {};
  size_t size_ = 0;
};

// Where messages go. The preload has its own, since the program that it has landed in may reuse descriptor 2.
[[gnu::cold]] void log_message(const char* text);

template <class... Parts>
[[gnu::cold, gnu::noinline]] void say(const Parts&... parts) {
  log_message(Line(parts...).c_str());
}

// For a broken invariant of our own, never for a mistake of the program's.
[[noreturn, gnu::cold]] void fatal(const char* what);

}  // namespace coshim
