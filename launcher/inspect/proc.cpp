#include "launcher/inspect/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace coshim::inspect {

std::string proc_path(pid_t pid, const std::string& entry) {
  return "/proc/" + std::to_string(pid) + '/' + entry;
}

std::string read_file(const std::string& path) {
  std::string text;
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return text;
  errno = 0;
  char buffer[1 << 14];
  for (ssize_t count = 0; (count = read(fd, buffer, sizeof buffer)) > 0;) text.append(buffer, count);
  close(fd);
  return text;
}

std::string read_live_entry(pid_t pid, const std::string& entry) {
  const auto is_live = [](pid_t thread) {
    const auto stat = read_stat(proc_path(thread, "task/" + std::to_string(thread) + "/stat"));
    return stat && stat->state != 'Z' && stat->state != 'X';
  };
  if (!is_live(pid)) {
    const std::vector<pid_t> threads = numbered_entries(proc_path(pid, "task"));
    if (const auto live = std::ranges::find_if(threads, is_live); live != threads.end()) pid = *live;
  }
  return read_file(proc_path(pid, entry));
}

std::vector<int> numbered_entries(const std::string& folder) {
  std::vector<int> numbers;
  if (DIR* listing = opendir(folder.c_str())) {
    while (const dirent* entry = readdir(listing)) {
      if (isdigit(entry->d_name[0])) numbers.push_back(atoi(entry->d_name));
    }
    closedir(listing);
  }
  return numbers;
}

int64_t number_in_status(const std::string& status, const std::string& key) {
  const size_t line = status.find('\n' + key);
  if (line == std::string::npos) return 0;
  const size_t last_digit = status.find_last_of("0123456789", status.find('\n', line + 1));
  if (last_digit == std::string::npos || last_digit < line) return 0;
  return atoll(&status[status.find_last_of(" \t", last_digit)]);
}

std::optional<ProcStat> read_stat(const std::string& path) {
  const std::string text = read_file(path);
  const size_t open = text.find('('), close = text.rfind(')');
  if (close == std::string::npos) return std::nullopt;
  const std::vector<std::string> rest = split(std::string_view(text).substr(close + 1), ' ');
  // By the manual's numbers.
  const auto field = [&](size_t number) { return atoll(rest.at(number - 3).c_str()); };
  const auto seconds = [&](size_t number) { return double(field(number)) / double(sysconf(_SC_CLK_TCK)); };
  return ProcStat{.id = atoi(text.c_str()),
                  .name = text.substr(open + 1, close - open - 1),
                  .state = rest.at(0)[0],
                  .parent = pid_t(field(4)),
                  .session = pid_t(field(6)),
                  .user_seconds = seconds(14),
                  .system_seconds = seconds(15),
                  .children_seconds = seconds(16) + seconds(17),
                  .children_system_seconds = seconds(17),
                  .children_faults = field(11),
                  .threads = int(field(20)),
                  .started = seconds(22),
                  .exit_signal = int(field(38)),
                  .exit_status = int(field(52))};
}

std::vector<ProcStat> all_processes() {
  std::vector<ProcStat> all;
  for (const pid_t pid : numbered_entries("/proc")) {
    if (auto stat = read_stat(proc_path(pid, "stat"))) all.push_back(std::move(*stat));
  }
  return all;
}

std::vector<ProcStat> descendants_of(pid_t root) {
  std::vector<ProcStat> all = all_processes();
  std::erase_if(all, [&](const ProcStat& each) { return each.id == root; });
  const auto gather = [&](auto from, pid_t parent) {
    return std::stable_partition(from, all.end(),
                                 [&](const ProcStat& each) { return each.parent == parent; });
  };
  auto end = gather(all.begin(), root);
  for (auto next = all.begin(); next != end; ++next) end = gather(end, next->id);
  all.erase(end, all.end());
  return all;
}

double cpu_seconds_of(pid_t pid) {
  clockid_t clock = 0;
  return clock_getcpuclockid(pid, &clock) == 0 ? seconds_on(clock) : 0;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find(separator, start), text.size());
    if (end != start) parts.emplace_back(text.substr(start, end - start));
  }
  return parts;
}

int64_t nanoseconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

timespec to_timespec(double seconds) {
  seconds = std::max(seconds, 0.0);
  return {static_cast<time_t>(seconds), static_cast<long>(fmod(seconds, 1) * 1e9)};
}

void sleep_for(double seconds) {
  const timespec span = to_timespec(seconds);
  nanosleep(&span, nullptr);
}

}  // namespace coshim::inspect
