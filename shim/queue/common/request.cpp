// The framing of RFC 9112. Whatever departs from it is the program's to judge, at once.
#include "shim/queue/common/request.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>

namespace coshim::queue {
namespace {

using std::string_view;

// Larger lengths are cut to this, so that sums cannot overflow.
constexpr uint64_t kLongest = uint64_t{1} << 40;

template <class Predicate>
size_t skip(string_view& text, Predicate matches) {
  const size_t count = std::ranges::find_if_not(text, matches) - text.begin();
  text.remove_prefix(count);
  return count;
}

// Without its end, which may lack the carriage return. Nothing if it is not whole yet.
std::optional<string_view> take_line(string_view& text) {
  const size_t length = text.find('\n');
  if (length == string_view::npos) return std::nullopt;
  const string_view line(text.data(), length - (length != 0 && text[length - 1] == '\r'));
  text.remove_prefix(length + 1);
  return line;
}

bool equals(string_view text, string_view lower) {
  return std::ranges::equal(text, lower, {}, [](char c) { return c >= 'A' && c <= 'Z' ? c + 'a' - 'A' : c; });
}

string_view trim(string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t'; };
  skip(text, is_blank);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::optional<uint64_t> to_length(string_view digits, int base) {
  uint64_t length = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), length, base);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  return std::min(length, kLongest);
}

bool is_request_line(string_view line, bool is_whole) {
  const auto take_word = [&](auto matches) {
    if (skip(line, matches) == 0 || line.empty()) return line.empty();
    const bool is_ended = line[0] == ' ';
    line.remove_prefix(1);
    return is_ended;
  };
  if (!take_word([](char c) { return (c >= 'A' && c <= 'Z') || c == '-'; }) ||
      !take_word([](unsigned char c) { return c > ' '; }))
    return false;
  return std::ranges::any_of(
      std::initializer_list<string_view>{"HTTP/1.0\r", "HTTP/1.1\r"},
      [&](string_view end) { return end.starts_with(line) && (!is_whole || line.size() + 1 == end.size()); });
}

// Whether the last chunk and the trailers are there, or the rest makes no sense.
bool is_chunked_body_over(string_view rest) {
  while (const auto line = take_line(rest)) {
    const auto size = to_length(trim({line->data(), std::min(line->find(';'), line->size())}), 16);
    if (!size) return true;
    if (*size > rest.size()) return false;
    rest.remove_prefix(*size);
    std::optional<string_view> end = take_line(rest);
    while (*size == 0 && end && !end->empty()) end = take_line(rest);
    if (!end || *size == 0 || !end->empty()) return end.has_value();
  }
  return false;
}

}  // namespace

RequestSize measure_request(string_view start, bool expects_http) {
  // The usual request needs no closer look. Where this is wrong, it only releases early.
  if (start.starts_with("GET /") && start.ends_with("\r\n\r\n")) [[likely]]
    return {0, true, true};
  string_view rest = start;
  const auto first = take_line(rest);
  if (!first) {
    const bool waits = start.empty() || (expects_http && is_request_line(start, false));
    return {waits ? start.size() + 1 : 0};
  }
  if (!is_request_line(*first, true)) return {};

  const RequestSize more = {start.size() + 1, false, true};
  const RequestSize enough = {0, true, true};
  std::optional<uint64_t> length;
  bool is_chunked = false;
  bool stops_at_head = false;
  for (auto line = take_line(rest); !line || !line->empty(); line = take_line(rest)) {
    if (!line) return more;
    const size_t colon = line->find(':');
    if (colon == string_view::npos) return enough;
    const string_view name(line->data(), colon);
    const string_view value = trim({line->data() + colon + 1, line->size() - colon - 1});
    if (equals(name, "content-length")) {
      stops_at_head |= length.has_value();
      length = to_length(value, 10);
      stops_at_head |= !length;
    } else if (equals(name, "transfer-encoding")) {
      is_chunked = equals(value, "chunked");
      stops_at_head |= !is_chunked;
    } else if (equals(name, "expect")) {
      stops_at_head = true;
    }
  }
  if (stops_at_head || (is_chunked && length)) return enough;
  if (is_chunked) return is_chunked_body_over(rest) ? enough : RequestSize{more.bytes, false, true, true};
  return {start.size() - rest.size() + length.value_or(0), true, true};
}

}  // namespace coshim::queue
