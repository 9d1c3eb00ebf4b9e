#include "shim/status/text_file.h"

#include <fcntl.h>

#include <cstring>
#include <utility>

#include "asm/syscall.h"

namespace coshim {

TextFile::TextFile(const char* path) : fd_(raw::call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC)) {}

TextFile::~TextFile() {
  if (is_open()) raw::call(SYS_close, fd_);
}

std::optional<std::string_view> TextFile::next_line() {
  for (;;) {
    const std::string_view held(buffer_ + begin_, end_ - begin_);
    const size_t length = held.find('\n');
    const bool is_whole = length != std::string_view::npos;
    if (is_whole || held.size() == sizeof buffer_) {
      begin_ += is_whole ? length + 1 : held.size();
      if (!std::exchange(skipping_, !is_whole))
        return std::string_view(held.data(), is_whole ? length : held.size());
      continue;
    }
    std::memmove(buffer_, held.data(), held.size());
    const long count = raw::call(SYS_read, fd_, buffer_ + held.size(), sizeof buffer_ - held.size());
    begin_ = 0;
    end_ = count > 0 ? held.size() + count : 0;
    if (count > 0) continue;
    if (held.empty() || skipping_) return std::nullopt;
    return std::string_view(buffer_, held.size());
  }
}

}  // namespace coshim
