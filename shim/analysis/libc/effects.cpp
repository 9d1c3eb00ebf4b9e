// What a handler may do to the world: use its own client, read files, sleep, and log whole lines.
#include <sys/select.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "shim/analysis/libc/library.h"
#include "shim/status/host.h"

namespace coshim::analysis {
namespace {

constexpr unsigned kOwn = kClient | kFile | kInvalid;

unsigned target_of_number(Wide number, int listener) {
  return number == listener        ? kListener
         : number == STDOUT_FILENO ? kOutput
         : number == STDERR_FILENO ? kErrors
                                   : kOther;
}

}  // namespace

bool has_words(std::string_view text) {
  // A terminal's escape sequence ends in a letter that is no word.
  return std::ranges::any_of(text, [is_escaped = false](char c) mutable {
    const bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
    return !std::exchange(is_escaped, c == '\033' || (is_escaped && !is_letter)) && is_letter;
  });
}

Value Library::new_handle(Handle handle) {
  if (handle >= Handle::kClientStream) return facts.one_of({{Wide{1} << 16, Wide{1} << 47, 1, handle}});
  return facts.one_of({{0, world.report.verdict.uses_select ? FD_SETSIZE - 1 : INT32_MAX - 1, 1, handle}});
}

unsigned Library::descriptor(const Value& number) {
  unsigned targets = 0;
  for (const Interval& part : facts.possible(number)) {
    targets |= part.handle == Handle::kClient ? unsigned{kClient}
               : part.handle == Handle::kFile ? unsigned{kFile}
               : part.hi < 0                  ? unsigned{kInvalid}
               : part.lo == part.hi           ? target_of_number(part.lo, world.site.listener)
                                              : unsigned{kOther};
  }
  return targets;
}

unsigned Library::stream(const Value& file) {
  memory.assume_not_null(file);
  unsigned targets = 0;
  for (const Interval& part : world.path_ends ? Intervals{} : facts.possible(file)) {
    unsigned target = part.handle == Handle::kClientStream ? kClient
                      : part.handle == Handle::kFileStream ? kFile
                                                           : kOther;
    for (FILE* log : {stdout, stderr}) {
      if (part.lo == part.hi && part.lo == reinterpret_cast<uintptr_t>(log))
        target = target_of_number(log->_fileno, world.site.listener);
    }
    targets |= target;
  }
  return targets;
}

unsigned Library::standard_output() { return stream(reinterpret_cast<uintptr_t>(stdout)); }

// Only blocks have made-up addresses so high. A stray address is a bug that crashes natively too.
void Library::require_own_block(const Value& address) {
  for (const Interval& part : world.state.phase < Phase::kAlone ? facts.possible(address) : Intervals{}) {
    if (part.hi == 0 || part.lo >= region_around(kFirstBlock).begin ||
        (part.lo == part.hi && world.image.is_stack(static_cast<uintptr_t>(part.lo))))
      continue;
    part.lo == part.hi
        ? world.report.refuse_data(static_cast<uintptr_t>(part.lo), "is freed or resized by the loop")
        : refuse_if_serving("is given a pointer that cannot be traced");
  }
}

// Other handlers run here, and their lines would land inside this one's.
void Library::wait() {
  if ((world.state.history & kBeganLogLine) != 0)
    refuse_if_serving("may wait in the middle of a line of the log");
}

void Library::control(unsigned targets, const Value& failure) {
  if ((targets & kListener) != 0) refuse_if_serving("uses the listener");
  if ((targets & ~kOwn) != 0) refuse_if_serving("uses a descriptor that is not the connection's own");
  may_fail(failure);
  world.path_ends |= targets == kInvalid;
}

// Natively a signal's flag changes under one handler at most, and here it would under every live one.
void Library::converse(unsigned targets) {
  if ((targets & kClient) != 0 && (world.state.history & kReadSignalFlag) != 0)
    refuse_if_serving("goes on with a client after a look at a signal's flag, as every live handler would");
}

// Natively one waiting client at most is answered from what was there before it asked.
void Library::look_outside() {
  if ((world.state.history & kAwaitsRequest) != 0) world.state.history |= kLookedBeforeRequest;
}

void Library::input(unsigned targets, const Value& failure) {
  converse(targets);
  if ((targets & kClient) != 0) wait();
  uint8_t& history = world.state.history;
  if ((targets & kClient) != 0 && (history & kLookedBeforeRequest) != 0)
    refuse_if_serving("waits for the request after a look at a file or the clock, which would grow stale");
  if (targets == kClient) history = (history & ~kAwaitsRequest) | kActsOnInput;
  control(targets, failure);
}

void Library::output(unsigned targets, Text text, const Value& failure) {
  uint8_t& history = world.state.history;
  converse(targets);
  if ((targets & (kOutput | kErrors)) == 0 || (targets & ~(kOutput | kErrors)) != 0) {
    wait();
    return control(targets, failure);
  }
  if ((targets & kOutput) != 0 && !text.has_own_words) refuse_if_serving("writes data to standard output");
  // Standard output and error may be different files, so neither ends a line of the other.
  const unsigned line =
      ((targets & kOutput) != 0 ? kBeganOutputLine : 0) | ((targets & kErrors) != 0 ? kBeganErrorLine : 0);
  if (!text.ends_line) history |= line;
  if (text.ends_line && line != kBeganLogLine) history &= ~line;
  if ((history & kReadSignalFlag) != 0) history |= kLoggedAfterFlag;
  may_fail(failure);
}

Text Library::text_at(const Value& address, const std::optional<Value>& length) {
  length ? memory.read(address, *length) : read_string(address);
  const auto strings = memory.constant_strings(address);
  if (!strings || (length && !length->is_constant())) return {};
  Text text = {true, true};
  for (std::string_view string : *strings) {
    if (length && length->constant > string.size()) return {};
    if (length) string = {string.data(), static_cast<size_t>(length->constant)};
    text = {text.has_own_words && has_words(string), text.ends_line && string.ends_with('\n')};
  }
  return text;
}

// To read a terminal or a pipe is to take bytes from the next handler.
void Library::check_readable_file(const Value& path) {
  look_outside();
  wait();  // for a descriptor, if they are short
  read_string(path);
  for (const std::string_view name : memory.constant_strings(path).value_or(Vector<std::string_view>{})) {
    struct stat status {};
    if (stat(name.begin(), &status) == 0 && !is_plain_file(status))
      refuse_if_serving("opens a device or a pipe");
  }
}

// A stop flag sends every live handler this way, and natively only one would come.
// Natively only one client can have the last word. A failure is no such answer, and is treated as a crash is.
void Library::leave_loop(const Value& status) {
  if (world.state.phase >= Phase::kAlone) return;
  if ((world.state.history & kActsOnInput) != 0 && !(status.is_constant() && !status.is(0)))
    world.report.refuse("a client can end the loop, which others could be doing at the same time");
  if ((world.state.history & kLoggedAfterFlag) != 0)
    world.report.refuse("the loop logs as a signal stops it, which each connection would repeat");
  world.state.phase = Phase::kAlone;
}

}  // namespace coshim::analysis
