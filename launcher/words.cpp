#include "launcher/words.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <system_error>

namespace coshim {

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with('s') ? "es" : "s");
}

std::string joined(const Lines& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
  return text;
}

std::string duration(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  if (seconds < 1) return fmt::format("{}ms", static_cast<int>(seconds * 1000));
  if (seconds < 60) return fmt::format("{}.{}s", whole, static_cast<int>(seconds * 10) % 10);
  if (seconds < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  if (seconds < 86400) return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
  return fmt::format("{}d{:02}h", whole / 86400, whole / 3600 % 24);
}

std::string rounded(double value) {
  const int decimals = value > 0 ? 2 - static_cast<int>(std::floor(std::log10(value))) : 0;
  return fmt::format("{:.{}f}", value, value == std::floor(value) ? 0 : std::clamp(decimals, 0, 6));
}

Lines tabulate(std::string_view alignments, const std::vector<Lines>& rows) {
  std::vector<size_t> widths(alignments.size());
  for (const Lines& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  Lines lines;
  for (const Lines& row : rows) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line.append(alignments[i] == '>' ? padding + row[i] : row[i] + padding).append("  ");
    }
    line.erase(line.find_last_not_of(' ') + 1);
  }
  return lines;
}

std::string cut_to(size_t width, const std::string& line) {
  if (line.size() <= width) return line;
  if (width < 2) return std::string(width, '>');
  std::string kept = line.substr(0, line.rfind(' ', width - 2) + 1);
  kept.resize(width - 1, ' ');
  return kept + '>';
}

void print_lines(const Lines& lines) {
  for (const std::string& line : lines) fmt::print("{}\n", line);
}

void flush_output() {
  if (fflush(stdout) != 0 || ferror(stdout))
    throw std::system_error(errno, std::generic_category(), "cannot write the output");
}

}  // namespace coshim
