// Functions that only compute: string.h, ctype.h and the parsing of numbers.
#include <cctype>

#include "shim/analysis/libc/library.h"

namespace coshim::analysis {
namespace {

// A count, and a proof that the string has at least so many bytes.
Value offset_in(Library& c, int position) { return c.memory.offset_in_string(c.pointer(position)); }

Value copy_bytes(Library& c) {
  c.memory.copy(c.word(0), c.word(1), c.word(2));
  return c.word(0);
}

Value fill(Library& c, const Value& length, bool is_zero) {
  c.memory.write(c.word(0), length, is_zero ? Content::kZeros : Content::kData);
  return c.word(0);
}

Value compare_bytes(Library& c) {
  for (const int position : {0, 1}) c.memory.read(c.word(position), c.word(2));
  return c.facts.anything(4);
}

Wide shortest_constant(Library& c, int position) {
  const auto strings = c.memory.constant_strings(c.word(position));
  return strings ? std::ranges::min_element(*strings, {}, &std::string_view::size)->size() : 0;
}

// Strings that are equal to a constant are as long as it.
Value compare(Library& c, const std::optional<Value>& most) {
  for (const int position : {0, 1})
    most ? c.read_at_most(c.pointer(position), *most) : offset_in(c, position);
  c.may_return(c.facts.one_of({{INT32_MIN, -1}, {1, INT32_MAX}}));
  for (const int position : {0, 1}) {
    const Wide length =
        std::min(shortest_constant(c, 1 - position), most ? c.facts.lowest(*most) : kInfinite);
    c.world.path_ends |= !c.memory.assume_length_at_least(c.word(position), length);
  }
  return 0;
}

// What is found has at least `length` bytes before the string's end.
Value find(Library& c, Wide length) {
  const Value offset = offset_in(c, 0);
  c.may_return(0);
  c.world.path_ends |= !c.memory.assume_length_at_least(c.word(0), offset + length);
  return c.word(0) + offset;
}

Value find_character(Library& c) {
  const Value byte = c.integer(1).truncated(1);
  return find(c, byte.is_constant() && !byte.is(0));
}

Value find_byte(Library& c) {
  c.memory.read(c.word(0), c.word(2));
  c.may_return(0);
  return c.word(0) + c.up_to(c.word(2) - 1);
}

Value end_of_first(Library& c) { return c.word(0) + c.memory.string_length(c.pointer(0)); }

// Gives the end of the copy.
Value copy_string(Library& c, const Value& to) {
  const Value length = c.memory.string_length(c.pointer(1));
  c.memory.write_string(to, length);
  return to + length;
}

Value copy_padded(Library& c) {
  const Value size = c.word(2);
  const Value length = c.read_at_most(c.pointer(1), size);
  c.facts.proves_at_most(length + 1, size) ? c.memory.write_string(c.word(0), size - 1)
                                           : c.memory.write(c.word(0), size);
  return c.word(0);
}

Value append_at_most(Library& c) {
  const Value end = end_of_first(c);
  c.memory.write_string(end, c.read_at_most(c.pointer(1), c.word(2)));
  return c.word(0);
}

Value duplicate(Library& c, const Value& length) {
  c.may_fail(0);
  const Value block = c.memory.allocate();
  c.memory.write_string(block, length);
  return block;
}

Value tokenise(Library& c, const Value& saved) {
  if (!c.word(0).is(0) && c.facts.lowest(c.word(0)) == 0)
    c.world.report.refuse("strtok is given a string that may be null");
  const Value text = c.word(0).is(0) ? c.load_word(saved) : c.word(0);
  c.memory.assume_not_null(text);
  const Value rest = c.memory.offset_in_string(text);
  c.memory.may_write(text, rest, Content::kZeros);
  c.memory.store(saved, c.facts.storable(text + rest));
  c.may_return(0);
  return text + c.up_to(rest - 1);
}

Value parse_number(Library& c) {
  const Value offset = offset_in(c, 0);
  if (!c.word(1).is(0)) c.memory.store(c.word(1), c.facts.storable(c.word(0) + offset));
  return c.facts.anything();
}

Value change_case(Library& c) {
  return c.facts.one_of(unite({{0, UINT8_MAX}}, c.facts.possible(c.integer(0))));
}

Value address_of(const void* table) { return reinterpret_cast<uintptr_t>(table); }

constexpr Model kModels[] = {
    {"memcpy memmove __memcpy_chk __memmove_chk", "", copy_bytes},
    {"memset __memset_chk", "", [](Library& c) { return fill(c, c.word(2), c.integer(1).is(0)); }},
    {"bzero explicit_bzero __explicit_bzero_chk", "", [](Library& c) { return fill(c, c.word(1), true); }},
    {"memcmp bcmp", "", compare_bytes},
    {"memchr memrchr", "-i", find_byte},
    {"strlen", "", [](Library& c) { return c.memory.string_length(c.pointer(0)); }},
    {"strnlen", "", [](Library& c) { return c.read_at_most(c.word(0), c.word(1)); }},
    {"strcmp strcasecmp", "", [](Library& c) { return compare(c, {}); }},
    {"strncmp strncasecmp", "", [](Library& c) { return compare(c, c.word(2)); }},
    {"strchr strrchr index rindex", "", find_character},
    {"strstr strcasestr", "-s", [](Library& c) { return find(c, shortest_constant(c, 1)); }},
    {"strpbrk", "-s", [](Library& c) { return find(c, 1); }},
    {"strspn strcspn", "-s", [](Library& c) { return offset_in(c, 0); }},
    {"strcpy __strcpy_chk", "", [](Library& c) { return copy_string(c, c.word(0)), c.word(0); }},
    {"stpcpy __stpcpy_chk", "", [](Library& c) { return copy_string(c, c.word(0)); }},
    {"strcat __strcat_chk", "", [](Library& c) { return copy_string(c, end_of_first(c)), c.word(0); }},
    {"strncpy __strncpy_chk", "", copy_padded},
    {"strncat __strncat_chk", "", append_at_most},
    {"strdup", "", [](Library& c) { return duplicate(c, offset_in(c, 0)); }},
    {"strndup", "", [](Library& c) { return duplicate(c, c.read_at_most(c.word(0), c.word(1))); }},
    {"strtok", "-s", [](Library& c) { return tokenise(c, c.libc_buffer("strtok", sizeof(char*))); }},
    {"strtok_r", "-s", [](Library& c) { return tokenise(c, c.word(2)); }},
    {"atoi atol atoll inet_addr", "s", gives_anything},
    {"strtol strtoul strtoll strtoull", "--i", parse_number},
    {"tolower toupper", "", change_case},
    {"isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper isxdigit abs "
     "htonl ntohl",
     "i", [](Library& c) { return c.facts.anything(4); }},
    {"htons ntohs", "h", [](Library& c) { return c.facts.between(0, UINT16_MAX); }},
    {"__ctype_b_loc", "", [](Library&) { return address_of(__ctype_b_loc()); }},
    {"__ctype_tolower_loc", "", [](Library&) { return address_of(__ctype_tolower_loc()); }},
    {"__ctype_toupper_loc", "", [](Library&) { return address_of(__ctype_toupper_loc()); }},
};

}  // namespace

std::span<const Model> string_models() { return kModels; }

}  // namespace coshim::analysis
