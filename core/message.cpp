#include "core/message.h"

#include <charconv>
#include <csignal>

#include "asm/syscall.h"

namespace coshim {

void Line::append(std::string_view text) {
  for (const char c : text) {
    if (size_ + 1 == sizeof text_) return;
    text_[size_++] = static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? '?' : c;
  }
}

void Line::append(const void* address) {
  append("0x");
  append_number(reinterpret_cast<intptr_t>(address), 16);
}

void Line::append_number(int64_t number, int base) {
  char digits[24];
  append(std::string_view(digits, std::to_chars(digits, std::end(digits), number, base).ptr));
}

void Line::write_to(int fd) {
  // A reader that has gone must not earn the program a SIGPIPE for a write that it never made.
  const uint64_t pipe = uint64_t{1} << (SIGPIPE - 1);
  const timespec at_once{};
  uint64_t mask = 0;
  raw::call(SYS_rt_sigprocmask, SIG_BLOCK, &pipe, &mask, sizeof mask);
  text_[size_] = '\n';
  if (raw::call(SYS_write, fd, text_, size_ + 1) == -EPIPE) {
    raw::call(SYS_rt_sigtimedwait, &pipe, nullptr, &at_once, sizeof pipe);
  }
  text_[size_] = '\0';
  raw::call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
}

void fatal(const char* what) {
  say(what);
  const uint64_t default_action[4] = {};
  const uint64_t abort = uint64_t{1} << (SIGABRT - 1);
  raw::call(SYS_rt_sigaction, SIGABRT, default_action, nullptr, sizeof abort);
  raw::call(SYS_rt_sigprocmask, SIG_UNBLOCK, &abort, nullptr, sizeof abort);
  raw::call(SYS_tkill, raw::call(SYS_gettid), SIGABRT);
  __builtin_trap();
}

}  // namespace coshim
