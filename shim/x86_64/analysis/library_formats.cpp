// The formats of printf and scanf, which say what their other arguments point to.
#include <charconv>

#include "shim/x86_64/analysis/arithmetic.h"
#include "shim/x86_64/analysis/error_numbers.h"
#include "shim/x86_64/analysis/library.h"

namespace coshim::analysis {
namespace {

using Text = std::string_view;

// Removes and returns the leading characters that are in `set`.
Text take_any(Text& text, Text set) {
  const Text head(text.data(), std::min(text.find_first_not_of(set), text.size()));
  text.remove_prefix(head.size());
  return head;
}

// Moves to just after the next '%', if there is a conversion.
bool next_conversion(Text& format) {
  const size_t percent = format.find('%');
  if (percent == Text::npos || percent + 1 == format.size()) return false;
  format.remove_prefix(percent + 1);
  return true;
}

char take_letter(Text& format) {
  const char letter = format.empty() ? '\0' : format.front();
  format.remove_prefix(format.empty() ? 0 : 1);
  return letter;
}

bool is_among(char letter, Text set) { return set.find(letter) != Text::npos; }

int take_number(Text& format) {
  const Text digits = take_any(format, "0123456789");
  int number = 0;
  std::from_chars(digits.begin(), digits.end(), number);
  return number;
}

constexpr char kSizes[] = "hlLqjzt";
constexpr char kFloats[] = "aAeEfFgG";

int size_of_number(Text modifier, char letter) {
  if (is_among(letter, kFloats)) return modifier == "L" ? 16 : modifier == "l" ? 8 : 4;
  return letter == 'p' ? 8 : modifier == "hh" ? 1 : modifier == "h" ? 2 : modifier.empty() ? 4 : 8;
}

}  // namespace

Value Library::next_variadic(Variadic& variadic) {
  const int position = variadic.position++;
  if (variadic.list.is_nothing()) return argument(position).resized(8);
  // A va_list holds the offset of the next register, the arguments on the stack, and the saved registers.
  constexpr int64_t kRegisterBytes = 8 * kArguments.size();
  const auto used = memory_.load(variadic.list, 4).exact();
  if (!used) return Value::data();
  const int64_t offset = *used + 8 * position;
  if (offset < kRegisterBytes) return memory_.load(memory_.load(variadic.list + 16, 8) + offset, 8);
  return memory_.load(memory_.load(variadic.list + 8, 8) + (offset - kRegisterBytes), 8);
}

void Library::print_one(Text format, Variadic variadic) {
  for (int floats = 0; next_conversion(format);) {
    const Text width = take_any(format, "-+ #'I*$0123456789");
    if (is_among('$', width)) return world_.report.object("%s is given numbered arguments", function_);
    if (is_among('*', width)) next_variadic(variadic);
    std::optional<Value> precision;
    if (!take_any(format, ".").empty()) {
      precision = take_any(format, "*").empty() ? Value::number(take_number(format))
                                                : next_variadic(variadic).resized(4);
    }
    const Text modifier = take_any(format, kSizes);
    const char letter = take_letter(format);
    if (is_among(letter, kFloats) && (modifier == "L" || ++floats > 8)) {
      if (format.find('s') != Text::npos)
        world_.report.object("%s is given floating-point numbers on the stack", function_);
      return;
    }
    world_.sees_old_error |= letter == 'm' && (world_.state.old_errors & kErrno) != 0;
    if (letter == '%' || letter == 'm' || is_among(letter, kFloats)) continue;
    const Value value = next_variadic(variadic);
    if (letter == 's') precision ? scan(value, *precision) : memory_.read_string(value);
    if (letter == 'n') store(value, Value::data(size_of_number(modifier, letter)));
    if (format.empty() && letter != 's' && letter != 'c') note_line_end(letter);
  }
  if (!format.empty()) note_line_end(format.back());
}

void Library::print(const Value& format, Variadic variadic) {
  if (const auto formats = memory_.constant_strings(format)) {
    for (const Text one : *formats) print_one(one, variadic);
    return;
  }
  // Any pointer among the first few arguments may be printed as a string.
  memory_.read_string(format);
  for (size_t i = 0; i < kArguments.size(); ++i) {
    const Value value = next_variadic(variadic);
    if (value.targets != 0) memory_.read_string(value);
  }
}

void Library::parse(const Value& format, Variadic variadic) {
  const auto formats = memory_.constant_strings(format);
  if (!formats || formats->size() != 1)
    return world_.report.object("%s is given a format that cannot be traced", function_);
  int assigned = 0;
  for (Text text = formats->front(); next_conversion(text);) {
    const bool is_skipped = !take_any(text, "*").empty();
    const int width = take_number(text);
    const Text modifier = take_any(text, kSizes);
    const char letter = take_letter(text);
    if (letter == 'm' || letter == '$')
      return world_.report.object("%s is given a format that cannot be traced", function_);
    if (letter == '[')
      text.remove_prefix(std::min(text.find(']', text.starts_with('^') ? 2 : 1), text.size()));
    if (is_skipped || letter == '%') continue;
    assigned += letter != 'n';
    const Value target = next_variadic(variadic);
    const int needed = std::max(assigned, 1);
    if (letter == 's' || letter == '[') {
      memory_.fill_if(result_id_, needed, target,
                      width != 0 ? Value::number(width + 1) : Memory::any_length(), Content::kText);
    } else {
      const int size = letter == 'c' ? std::max(width, 1) : size_of_number(modifier, letter);
      memory_.fill_if(result_id_, needed, target, Value::number(size), Content::kWhole);
    }
  }
  set_result(Value::between(-1, assigned));
}

}  // namespace coshim::analysis
