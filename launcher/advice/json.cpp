#include "launcher/advice/json.h"

#include <cmath>

#include "launcher/inspect/json.h"

namespace coshim::advice {
namespace {

using inspect::Json;

Json json_of(const Run& run) {
  return {{"cpu_seconds", run.cpu_seconds},       {"load_seconds", run.seconds},
          {"memory_mib", run.memory_mib},         {"kernel_threads", run.kernel_threads},
          {"processes_lost", run.processes_lost}, {"load_output", run.load_output},
          {"units", inspect::or_null(run.work)}};
}

Json json_of(const Range& range, const char* middle) {
  return {{middle, range.middle}, {"low", range.low}, {"high", range.high}};
}

}  // namespace

void print_json(const Comparison& result, const std::string& judgement) {
  Json json = {{"verdict", inspect::or_null(result.verdict)},
               {"explanation", result.explanation},
               {"judgement", judgement},
               {"notes", result.notes}};
  for (const Measure& each : result.measures) {
    json["measures"][each.key] = {{"native", json_of(each.native, "median")},
                                  {"coshim", json_of(each.shimmed, "median")},
                                  {"gain", each.gain ? json_of(*each.gain, "mean") : Json()}};
  }
  for (const Pair& pair : result.rounds)
    json["rounds"].push_back({{"native", json_of(pair.native)}, {"coshim", json_of(pair.shimmed)}});
  inspect::print(json);
}

void print_json(const Findings& findings) {
  Json json;
  for (const Findings::Row& row : findings.rows)
    json[row.key] = row.is_list ? Json(row.text) : Json(row.text[0]);
  for (const auto& [key, value] : findings.figures)
    json["figures"][key] = value == std::floor(value) ? Json(int64_t(value)) : Json(value);
  inspect::print(json);
}

}  // namespace coshim::advice
