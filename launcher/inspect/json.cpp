// The only file that includes nlohmann-json, which is slow to compile.
#include <nlohmann/json.hpp>

#include "launcher/inspect/report.h"

namespace coshim::inspect {
namespace {

using Json = nlohmann::ordered_json;

// What is unknown or does not apply is null.
template <class T>
Json or_null(const T& value) {
  return value != T{} ? Json(value) : Json();
}

Json or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

// As text, since many readers round numbers above 2^53.
Json hexadecimal(uintptr_t address) {
  char text[24];
  snprintf(text, sizeof text, "0x%lx", address);
  return text;
}

Json json_of(const Wait& wait) {
  if (wait.reason.empty()) return nullptr;
  const Descriptor descriptor = wait.descriptor.value_or(Descriptor{});
  Json json;
  json["reason"] = wait.reason;
  json["fd"] = wait.descriptor ? Json(descriptor.number) : Json();
  json["kind"] = or_null(descriptor.kind);
  json["local"] = or_null(descriptor.local);
  json["peer"] = or_null(descriptor.peer);
  json["address"] = wait.address != 0 ? hexadecimal(wait.address) : Json();
  json["symbol"] = or_null(wait.symbol);
  json["thread"] = or_null(wait.thread);
  json["seconds_left"] = or_null(wait.seconds_left);
  return json;
}

Json json_of(const Frame& frame) {
  Json json;
  json["address"] = hexadecimal(frame.address);
  json["function"] = or_null(frame.function);
  json["module"] = or_null(frame.module);
  json["offset"] = hexadecimal(frame.offset);
  json["file"] = or_null(frame.file);
  json["line"] = or_null(frame.line);
  json["inlined"] = frame.is_inlined;
  return json;
}

Json identify(const Row& row) {
  Json json;
  json["id"] = row.id;
  json["name"] = row.name;
  json["state"] = row.state;
  return json;
}

void print(const Heading& heading, const char* key, Json body) {
  Json json;
  json["pid"] = heading.pid;
  json["program"] = heading.program;
  json["version"] = heading.version;
  json["mode"] = heading.mode;
  json["reason"] = or_null(heading.reason);
  json[key] = std::move(body);
  // In ASCII, so that no name can act on a terminal. Bytes that are not UTF-8 become U+FFFD.
  puts(json.dump(-1, ' ', true, Json::error_handler_t::replace).c_str());
}

}  // namespace

void print_json(const Heading& heading, const std::vector<Row>& rows) {
  Json list = Json::array();
  for (const Row& row : rows) {
    Json& json = list.emplace_back(identify(row));
    json["client"] = or_null(row.client);
    json["bytes"] = row.bytes ? Json(*row.bytes) : Json();
    json["seconds"] = or_null(row.seconds);
    json["wait"] = json_of(row.wait);
  }
  print(heading, "coroutines", std::move(list));
}

void print_json(const Heading& heading, const std::vector<Stack>& stacks) {
  Json list = Json::array();
  for (const Stack& stack : stacks) {
    Json& json = list.emplace_back();
    json["count"] = stack.coroutines.size();
    for (const Row& row : stack.coroutines) json["coroutines"].push_back(identify(row));
    json["frames"] = Json::array();
    for (const Frame& frame : stack.frames) json["frames"].push_back(json_of(frame));
    json["problem"] = or_null(stack.problem);
  }
  print(heading, "stacks", std::move(list));
}

void print_json(const Heading& heading, const std::vector<Counter>& counters) {
  Json values;
  for (const Counter& counter : counters) values[counter.name] = counter.value;
  print(heading, "counters", std::move(values));
}

}  // namespace coshim::inspect
