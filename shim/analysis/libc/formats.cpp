// The printf and scanf families, whose formats say what their other arguments are.
#include <charconv>

#include "shim/analysis/libc/library.h"

namespace coshim::analysis {
namespace {

using Chars = std::string_view;

constexpr Chars kSizes = "hlqjzt";
constexpr Chars kIntegers = "diouxXp";
constexpr Chars kFloats = "aAeEfFgG";

bool is_among(char letter, Chars set) { return set.find(letter) != Chars::npos; }

// Each removes and returns the start of the text.
Chars take(Chars& text, size_t count) {
  const Chars head(text.data(), std::min(count, text.size()));
  text.remove_prefix(head.size());
  return head;
}

Chars take_any(Chars& text, Chars set) { return take(text, text.find_first_not_of(set)); }
char take_letter(Chars& text) { return text.empty() ? '\0' : take(text, 1).front(); }

int take_number(Chars& text) {
  const Chars digits = take_any(text, "0123456789");
  int number = 0;
  std::from_chars(digits.begin(), digits.end(), number);
  return number;
}

struct Printed {
  Wide shortest = 0, longest = 0;
  Text text;
};

// The lengths that one conversion may give, before padding.
Interval convert(Library& c, char letter, Chars size, const std::optional<Value>& precision,
                 Variadic& variadic) {
  constexpr Wide kLongestFloat = 512;
  const Wide digits = precision ? std::max<Wide>(c.facts.highest(*precision), 0) : 0;
  if (letter == '%') return {1, 1};
  if (letter == 'c' && size.empty()) {
    c.machine.next_integer(variadic, 1, Sign::kSigned);
    return {1, 1};
  }
  if (letter == 's' && size.empty()) {
    const Value string = c.machine.next_integer(variadic, 8, Sign::kUnsigned);
    const bool is_limited = precision && c.facts.lowest(*precision) >= 0;
    const Wide longest =
        c.facts.highest(is_limited ? c.read_at_most(string, *precision) : c.memory.offset_in_string(string));
    return {0, std::max<Wide>(longest, c.facts.lowest(string) == 0 ? sizeof "(null)" - 1 : 0)};
  }
  if (is_among(letter, kFloats)) {
    c.machine.use_next_float(variadic);
    return {1, kLongestFloat + digits};
  }
  if (!is_among(letter, kIntegers))
    c.world.report.refuse("a format has the conversion %%%c, which is not followed", letter);
  const bool is_long = letter == 'p' || (!size.empty() && size.front() != 'h');
  const bool is_signed = letter == 'd' || letter == 'i';
  const Interval range = c.facts.rough(
      c.machine.next_integer(variadic, is_long ? 8 : 4, is_signed ? Sign::kSigned : Sign::kUnsigned));
  Wide count = 1;
  const int base = letter == 'o' ? 8 : is_signed || letter == 'u' ? 10 : 16;
  for (Wide rest = std::max(range.hi, -range.lo) / base; rest != 0; rest /= base) ++count;
  return {0, std::max(count, digits) + (letter == 'p' ? 4 : range.lo < 0 || size.starts_with('h'))};
}

Printed print_one(Library& c, Chars format, Variadic variadic) {
  Printed printed;
  const auto take_count = [&] {
    return take_any(format, "*").empty() ? Value(take_number(format))
                                         : c.machine.next_integer(variadic, 4, Sign::kSigned);
  };
  while (!format.empty()) {
    const Chars words = take(format, format.find('%'));
    printed.text = {printed.text.has_own_words || has_words(words), words.ends_with('\n')};
    Interval length = {0, 0};
    if (take_letter(format) == '%') {
      const bool adds_prefix = take_any(format, "-+ #0").find_first_of("+ #") != Chars::npos;
      const Interval width = c.facts.rough(take_count());
      const auto precision = take_any(format, ".").empty() ? std::nullopt : std::optional(take_count());
      const Chars size = take_any(format, kSizes);
      const char letter = take_letter(format);
      length = convert(c, letter, size, precision, variadic);
      length.hi = std::max({length.hi + (adds_prefix ? 2 : 0), width.hi, -width.lo});
      // As in printf("got %s", line), where the line brings its own end.
      printed.text.ends_line = letter == 's' && printed.text.has_own_words;
    }
    printed.shortest += words.size() + length.lo;
    printed.longest += words.size() + length.hi;
  }
  return printed;
}

// The format is at `position`, or after the `checks` arguments that a fortified variant adds.
Printed print(Library& c, int position, int checks) {
  if (c.is_fortified()) position += checks;
  const auto formats = c.memory.constant_strings(c.pointer(position));
  if (!formats) {
    c.world.report.refuse("the loop prints with a format that is not a constant");
    return {};
  }
  Printed all = {kInfinite, 0, {true, true}};
  for (const Chars format : *formats) {
    const Printed one = print_one(
        c, format, c.takes_va_list() ? Variadic{0, 0, c.word(position + 1)} : Variadic{position + 1});
    all = {std::min(all.shortest, one.shortest),
           std::max(all.longest, one.longest),
           {all.text.has_own_words && one.text.has_own_words, all.text.ends_line && one.text.ends_line}};
  }
  return all;
}

Value length_of(Library& c, const Printed& printed) {
  return c.facts.between(printed.shortest, std::min(printed.longest, kLongestString));
}

Value print_to(Library& c, unsigned targets, const Printed& printed) {
  c.output(targets, printed.text);
  return length_of(c, printed);
}

Value print_into(Library& c) {
  const Value length = length_of(c, print(c, 1, 2));
  c.memory.write_string(c.word(0), length);
  return length;
}

Value print_at_most(Library& c) {
  const Value length = length_of(c, print(c, 2, 2));
  const Value size = c.word(1);
  c.may_instead([&] {
    c.assume_at_most(size, length);
    if (c.world.path_ends) return length;
    c.facts.lowest(size) > 0 ? c.memory.write_string(c.word(0), size - 1)
                             : c.memory.may_write(c.word(0), size);
    return length;
  });
  c.assume_at_most(length + 1, size);
  if (!c.world.path_ends) c.memory.write_string(c.word(0), length);
  return length;
}

// Each conversion may be the one that fails, and leaves the later ones unset.
Value scan(Library& c) {
  const auto formats = c.memory.constant_strings(c.pointer(1));
  const Wide available = c.facts.highest(c.memory.offset_in_string(c.pointer(0)));
  if (!formats || formats->size() != 1) {
    c.world.report.refuse("sscanf is given a format that is not a constant");
    return c.facts.anything();
  }
  c.may_return(-1);
  int assigned = 0;
  Variadic variadic = {2};
  for (Chars format = formats->front(); take(format, format.find('%')), take_letter(format) == '%';) {
    const bool is_skipped = !take_any(format, "*").empty();
    const int width = take_number(format);
    const Chars size = take_any(format, kSizes);
    const char letter = take_letter(format);
    if (letter == '[') take(format, format.find(']', format.starts_with('^') ? 2 : 1));
    if (is_skipped || letter == '%') continue;
    c.may_return(assigned);
    assigned += letter != 'n';
    const Value target = c.machine.next_integer(variadic, 8, Sign::kUnsigned);
    if (is_among(letter, "s[") && size.empty()) {
      c.memory.write_string(
          target,
          c.facts.between(1, std::max<Wide>(1, width != 0 ? std::min<Wide>(width, available) : available)));
    } else if (letter == 'c' && size.empty() && width <= 1) {
      c.memory.write(target, 1);
    } else if (is_among(letter, kIntegers) || is_among(letter, kFloats) || letter == 'n') {
      const int bytes = letter == 'p' ? 8 : size == "hh" ? 1 : size == "h" ? 2 : size.empty() ? 4 : 8;
      if (is_among(letter, kFloats) && !size.empty() && size != "l")
        c.world.report.refuse("sscanf reads a long double");
      c.memory.write(target, bytes);
    } else {
      c.world.report.refuse("a format has the conversion %%%c, which is not followed", letter);
    }
  }
  return assigned;
}

constexpr Model kModels[] = {
    {"printf __printf_chk vprintf __vprintf_chk", "",
     [](Library& c) { return print_to(c, c.standard_output(), print(c, 0, 1)); }},
    {"fprintf __fprintf_chk vfprintf __vfprintf_chk", "",
     [](Library& c) { return print_to(c, c.stream(c.word(0)), print(c, 1, 1)); }},
    {"dprintf __dprintf_chk vdprintf __vdprintf_chk", "",
     [](Library& c) { return print_to(c, c.descriptor(c.integer(0)), print(c, 1, 1)); }},
    {"sprintf __sprintf_chk vsprintf __vsprintf_chk", "", print_into},
    {"snprintf __snprintf_chk vsnprintf __vsnprintf_chk", "", print_at_most},
    {"sscanf", "", scan},
};

}  // namespace

std::span<const Model> format_models() { return kModels; }

}  // namespace coshim::analysis
