#include "shim/x86_64/analysis/effects.h"

#include <algorithm>
#include <charconv>

namespace coshim::analysis {
namespace {

using Text = std::string_view;

// Removes and returns the text before the next of `separators`, which is dropped.
Text take(Text& text, Text separators) {
  const size_t length = std::min(text.find_first_of(separators), text.size());
  const Text head(text.data(), length);
  text.remove_prefix(std::min(length + 1, text.size()));
  return head;
}

bool matches(Text pattern, Text name) {
  constexpr Text kString = "St7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE";
  for (; !pattern.empty(); pattern.remove_prefix(1)) {
    if (pattern.front() == '*') {
      pattern.remove_prefix(1);
      while (!matches(pattern, name)) {
        if (name.empty()) return false;
        name.remove_prefix(1);
      }
      return true;
    }
    const Text expected = pattern.front() == '$' ? kString : Text(pattern.data(), 1);
    if (name.empty() || (expected != "?" && !name.starts_with(expected))) return false;
    name.remove_prefix(expected.size());
  }
  return name.empty();
}

Parameter parse_parameter(Text text) {
  Parameter parameter{Parameter::kArgument};
  if (text.front() == '#' || text.front() == 'F') {
    parameter.kind = text.front() == '#' ? Parameter::kLiteral : Parameter::kFile;
    text.remove_prefix(1);
  }
  if (std::from_chars(text.begin(), text.end(), parameter.number).ptr != text.end()) {
    parameter.kind = Parameter::kProduct;
    parameter.factor = text.back() - '0';
  }
  return parameter;
}

Effect parse_steps(Text text) {
  Effect effect;
  while (!text.empty()) {
    Text word = take(text, " \n");
    if (word.empty()) continue;
    effect.push_back({verb(take(word, "(")), {}});
    for (Parameter& parameter : effect.back().parameters) {
      if (!word.empty()) parameter = parse_parameter(take(word, ",)"));
    }
  }
  return effect;
}

std::optional<Effect> find_row(Text function) {
  const Text table = effect_table();
  const auto is_separator = [](char c) { return c == ' ' || c == '\n' || c == ':'; };
  for (size_t at = 0; at < table.size();) {
    const size_t colon = table.find(':', at);
    if (colon == Text::npos) break;
    const size_t end = table.find(';', colon);
    for (const char *name = &table[at], *stop = name; name < &table[colon]; name = stop + 1) {
      stop = std::find_if(name, table.end(), is_separator);
      if (*name == function.front() && matches({name, stop}, function))
        return parse_steps({&table[colon + 1], &table[end]});
    }
    at = end + 1;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Effect> find_effect(Text function) {
  if (function.empty()) return std::nullopt;
  if (auto effect = find_row(function)) return effect;
  // Variants that differ only in arguments at the end, or in nothing that matters here.
  for (const Text prefix : {Text("__isoc99_"), Text("__isoc23_"), Text("__xpg_"), Text("_IO_")}) {
    if (function.starts_with(prefix)) return find_effect({function.begin() + prefix.size(), function.end()});
  }
  if (function.starts_with("__") && function.ends_with("_chk") && function.size() > 6) {
    return find_effect({function.begin() + 2, function.end() - 4});
  }
  if (function.starts_with("__") && function.size() > 2)
    return find_effect({function.begin() + 2, function.end()});
  for (const Text suffix : {Text("64"), Text("_unlocked")}) {
    if (function.ends_with(suffix)) return find_effect({function.begin(), function.end() - suffix.size()});
  }
  return std::nullopt;
}

}  // namespace coshim::analysis
