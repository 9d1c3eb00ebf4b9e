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
  // The program must not get a signal for a write that it never made.
  constexpr auto kBit = [](int signal) { return uint64_t{1} << (signal - 1); };
  const uint64_t blocked = kBit(SIGPIPE) | kBit(SIGXFSZ) | kBit(SIGTTOU);
  const timespec at_once{};
  uint64_t mask = 0;
  raw::call(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &mask, sizeof mask);
  text_[size_] = '\n';
  if (const long result = raw::call(SYS_write, fd, text_, size_ + 1); result == -EPIPE || result == -EFBIG) {
    const uint64_t raised = kBit(result == -EPIPE ? SIGPIPE : SIGXFSZ);
    raw::call(SYS_rt_sigtimedwait, &raised, nullptr, &at_once, sizeof raised);
  }
  text_[size_] = '\0';
  raw::call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
}

[[gnu::weak]] void log_message(const char* text) { Line("coshim: ", text).write_to(2); }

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
