// commands.h: list, ps, stacks, stats and top. Each throws Failure if the process cannot be read.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace coshim::inspect {

enum class Format { kText, kJson, kFolded, kPrometheus };

inline constexpr std::string_view kOrders[] = {"cpu", "id", "name", "state", "for"};

struct Request {
  pid_t pid = 0;
  std::string core_path;  // in its place, for stacks
  bool is_tree = false;
  Format format = Format::kText;
  std::string order;  // one of kOrders, or empty for the command's own
};

void list(Format format);
void ps(const Request& request);
void stacks(const Request& request);
void stats(const Request& request);
// A count of 0 goes on until the process ends.
void top(const Request& request, double interval_seconds, uint64_t count);

}  // namespace coshim::inspect
