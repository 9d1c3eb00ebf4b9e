#include "launcher/advice/work.h"

#include <charconv>
#include <cmath>
#include <regex>

#include "launcher/failure.h"
#include "launcher/inspect/proc.h"

namespace coshim::advice {

double work_in(const std::string& pattern, const std::string& output) {
  constexpr size_t kLongestLine = 2000;  // std::regex recurses for each character
  std::regex expression;
  try {
    expression = pattern;
  } catch (const std::regex_error& error) {
    throw Failure(kExitFailed, "--count is not a regular expression: " + printable(error.what()));
  }
  if (expression.mark_count() == 0)
    throw Failure(kExitFailed, "--count needs a group around the number, as in '(\\d+) requests'");

  std::string text;
  for (const std::string& line : inspect::split(output, '\n')) {
    const auto tail = line.end() - std::min(line.size(), kLongestLine);
    for (std::sregex_iterator match(tail, line.end(), expression), end; match != end; ++match)
      text = match->str(1);
  }
  text = std::regex_replace(text, std::regex(R"(\s|[,_](?=\d{3}(?!\d)))"), "");  // separators of thousands
  double work = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), work).ptr;
  return *end == '\0' && std::isfinite(work) && work > 0 ? work : 0;
}

}  // namespace coshim::advice
