#include "shim/threads/identity/proc_text.h"

#include <algorithm>
#include <cstring>

#include "core/message.h"
#include "shim/threads/identity/identity.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/scheduler/worker.h"

namespace coshim::threads {
namespace {

struct Facts {
  char name[sizeof Thread::name];
  Nanoseconds cpu_time;
  bool is_waiting;
  SignalSet pending;
  SignalSet mask;
  size_t threads;
};

bool look_up(pid_t id, Facts& facts) {
  const Guard guard(table.lock);
  Thread* thread = table.find(id);
  if (!thread) return false;
  std::memcpy(facts.name, thread->name, sizeof facts.name);
  facts.cpu_time = cpu_time_of(*thread);
  const auto* worker = static_cast<Worker*>(thread->loop);
  facts.is_waiting =
      thread->is_waiting() || (worker && worker->current() == thread && worker->may_be_asleep());
  facts.pending = thread->signals.pending & ~thread->signals.routed;
  facts.mask = thread->signals.mask;
  facts.threads = table.size();
  return true;
}

void append_signals(Text& text, std::string_view key, SignalSet signals) {
  char digits[16];
  for (size_t i = sizeof digits; i-- > 0; signals >>= 4) digits[i] = "0123456789abcdef"[signals & 15];
  text.append({key, "\t", {digits, sizeof digits}, "\n"});
}

// See proc_pid_stat(5).
[[gnu::noinline]] void write_stat(Text& text, pid_t id, std::string_view line, const Facts& facts) {
  constexpr Nanoseconds kClockTick = 10 * kMillisecond;
  // From the space before field `number`. The name, field 2, may itself hold spaces.
  const auto from_field = [&](int number) {
    std::string_view rest = line;
    rest.remove_prefix(line.rfind(')') + 1);
    for (int field = 3; field < number; ++field) rest.remove_prefix(std::min(rest.find(' ', 1), rest.size()));
    return rest;
  };
  const auto fields = [&](int first, int end) {
    return std::string_view(from_field(first).begin(), from_field(end).begin());
  };
  text.append({Line(id, " (").c_str(), facts.name, facts.is_waiting ? ") S" : ") R", fields(4, 14)});
  text.append({Line(" ", facts.cpu_time / kClockTick, " 0").c_str(), fields(16, 20)});
  text.append({Line(" ", facts.threads).c_str(), from_field(21)});
}

// See proc_pid_status(5).
[[gnu::noinline]] void write_status(Text& text, pid_t id, std::string_view model, const Facts& facts) {
  for (size_t length = 0; (length = model.find('\n') + 1) != 0; model.remove_prefix(length)) {
    const std::string_view line(model.data(), length);
    const std::string_view key(line.data(), line.find(':') + 1);
    if (key == "Name:") {
      text.append({key, "\t"});
      for (const char& letter : std::string_view(facts.name))
        text.append({letter == '\n' ? "\\n" : letter == '\\' ? "\\\\" : std::string_view(&letter, 1)});
      text.append({"\n"});
    } else if (key == "State:") {
      text.append({key, facts.is_waiting ? "\tS (sleeping)\n" : "\tR (running)\n"});
    } else if (key == "Pid:" || key == "NSpid:" || key == "Threads:") {
      text.append({key, "\t", Line(key == "Threads:" ? facts.threads : id).c_str(), "\n"});
    } else if (key == "SigPnd:" || key == "SigBlk:") {
      append_signals(text, key, key == "SigPnd:" ? facts.pending : facts.mask);
    } else {
      text.append({line});
    }
  }
}

}  // namespace

void Text::swap(Text& other) {
  std::swap(start_, other.start_);
  std::swap(size_, other.size_);
  std::swap(capacity_, other.capacity_);
  std::swap(is_whole_, other.is_whole_);
}

void Text::append(std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (size_ + part.size() > capacity_) {
      const size_t capacity = std::max<size_t>(2 * (size_ + part.size()), 2048);
      auto* start = static_cast<char*>(allocate(capacity));
      is_whole_ &= start != nullptr;
      if (!start) return;
      std::ranges::copy(view(), start);
      release(std::exchange(start_, start), std::exchange(capacity_, capacity));
    }
    std::ranges::copy(part, start_ + size_);
    size_ += part.size();
  }
}

bool describe_thread(pid_t id, ThreadFile file, std::string_view model, Text& text) {
  Facts facts{};
  if (!look_up(id, facts)) return false;
  if (file == ThreadFile::kName) text.append({facts.name, "\n"});
  if (file == ThreadFile::kStat) write_stat(text, id, model, facts);
  if (file == ThreadFile::kStatus) write_status(text, id, model, facts);
  return true;
}

}  // namespace coshim::threads
