#include "shim/settings/settings.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string_view>

#include "shim/settings/printable.h"

namespace coshim {
namespace {

std::string_view trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

// Folds case by itself: strcasecmp would follow the host's locale.
bool is_word(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, {}, [](char c) { return c >= 'A' && c <= 'Z' ? c | 0x20 : c; });
}

template <typename... Words>
bool is_any(std::string_view text, Words... words) {
  return (is_word(text, words) || ...);
}

bool is_yes(std::string_view text) { return is_any(text, "yes", "y", "on", "true", "1"); }
bool is_no(std::string_view text) { return is_any(text, "no", "n", "off", "false", "0"); }

template <typename T>
bool accept(T& setting, T value) {
  setting = value;
  return true;
}

bool parse_switch(std::string_view text, bool by_default, bool& setting) {
  if (text.empty()) return accept(setting, by_default);
  return (is_yes(text) || is_no(text)) && accept(setting, is_yes(text));
}

bool parse_loops(std::string_view text, unsigned& setting) {
  if (is_any(text, "", "auto")) return accept(setting, 0U);
  unsigned count = 0;
  const bool is_number = std::from_chars(text.begin(), text.end(), count).ptr == text.end();
  return is_number && count > 0 && count <= kMaxLoops && accept(setting, count);
}

// "yes" is refused: it could mean auto or always, and a wrong guess at always mixes up clients.
bool parse_overlap(std::string_view text, Overlap& setting) {
  if (is_any(text, "", "auto")) return accept(setting, Overlap::kAuto);
  if (is_word(text, "always")) return accept(setting, Overlap::kAlways);
  return (is_word(text, "never") || is_no(text)) && accept(setting, Overlap::kNever);
}

bool parse_log(const char* text, char (&setting)[PATH_MAX]) {
  constexpr char kSyslog[] = "syslog";
  if (trim(text).empty()) return accept(setting[0], '\0');
  if (!is_word(trim(text), kSyslog)) return resolve_stats_pattern(text, setting);
  std::ranges::copy(kSyslog, setting);
  return true;
}

}  // namespace

bool parse_option(OptionId id, const char* text, Settings& settings) {
  const std::string_view word = trim(text);
  switch (id) {
    case OptionId::kLoops:
      return parse_loops(word, settings.loops);
    case OptionId::kPin:
      return parse_switch(word, false, settings.pin);
    case OptionId::kOverlap:
      return parse_overlap(word, settings.overlap);
    case OptionId::kStats:  // Spaces are part of a path.
      return word.empty() ? accept(settings.stats[0], '\0') : resolve_stats_pattern(text, settings.stats);
    case OptionId::kLog:
      return parse_log(text, settings.log);
    case OptionId::kVerbose:
      return parse_switch(word, false, settings.verbose);
    case OptionId::kChildren:
      return parse_switch(word, true, settings.children);
  }
  return false;
}

void read_settings(Settings& settings, BadValueHandler report) {
  // First, since it says where reports go.
  if (const char* log = secure_getenv("COSHIM_LOG")) parse_log(log, settings.log);
  for (const Option& option : kOptions) {
    const char* text = secure_getenv(option.variable);
    if (text == nullptr || parse_option(option.id, text, settings)) continue;
    char shown[80];
    make_printable(text, shown);
    report(option.variable, shown, option.allowed);
  }
}

}  // namespace coshim
