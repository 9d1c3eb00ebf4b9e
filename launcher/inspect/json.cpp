#include "launcher/inspect/json.h"

#include "launcher/inspect/judgement.h"
#include "launcher/inspect/report.h"

namespace coshim::inspect {
namespace {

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

Json json_of(const Heading& heading) {
  Json json;
  json["pid"] = heading.pid;
  json["program"] = heading.program;
  json["version"] = heading.version;
  json["mode"] = heading.mode;
  json["reason"] = or_null(heading.reason);
  return json;
}

Json json_of(const Listing& listing) {
  Json whole = json_of(listing.heading);
  Json& list = whole["coroutines"] = Json::array();
  for (const Row& row : listing.rows) {
    Json& json = list.emplace_back(identify(row));
    json["client"] = or_null(row.client);
    json["bytes"] = row.bytes ? Json(*row.bytes) : Json();
    json["seconds"] = or_null(row.seconds);
    json["cpu_seconds"] = or_null(row.cpu_seconds);
    json["kernel_thread"] = or_null(row.kernel_thread);
    json["dedicated"] = or_null(row.dedicated);
    json["wait"] = json_of(row.wait);
  }
  return whole;
}

Json json_of(const Stats& stats) {
  Json json = json_of(stats.heading);
  json["parent"] = stats.parent;
  json["judgement"] = judge(stats);
  json["cpu_seconds"] = stats.cpu_seconds;
  json["loop_utilisation"] = or_null(stats.loop_utilisation());
  json["run_queue_delay_seconds"] = or_null(stats.run_queue_delay());
  json["dedicated"] = stats.dedicated;
  for (const Counter& counter : stats.counters) json["counters"][counter.name] = counter.value;
  return json;
}

template <class T>
Json with_processes(Json json, const std::vector<T>& all) {
  Json& list = json["processes"] = Json::array();
  for (const T& each : all) list.push_back(json_of(each));
  return json;
}

}  // namespace

// In ASCII, so that no name can act on a terminal. Bytes that are not UTF-8 become U+FFFD.
void print(const Json& json) { puts(json.dump(-1, ' ', true, Json::error_handler_t::replace).c_str()); }

void print_json(const std::vector<Listing>& listings, bool as_list) {
  print(as_list ? with_processes({}, listings) : json_of(listings[0]));
}

void print_json(const std::vector<Stats>& all, LeftOut left_out, bool as_list) {
  print(as_list ? with_processes({{"judgement", judge(all, left_out)}}, all) : json_of(all[0]));
}

void print_json(const Heading& heading, const std::vector<Stack>& stacks) {
  Json whole = json_of(heading);
  Json& list = whole["stacks"] = Json::array();
  for (const Stack& stack : stacks) {
    Json& json = list.emplace_back();
    json["count"] = stack.coroutines.size();
    for (const Row& row : stack.coroutines) json["coroutines"].push_back(identify(row));
    json["frames"] = Json::array();
    for (const Frame& frame : stack.frames) json["frames"].push_back(json_of(frame));
    json["problem"] = or_null(stack.problem);
  }
  print(whole);
}

}  // namespace coshim::inspect
