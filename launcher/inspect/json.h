// json.h: for the few files that write JSON, as nlohmann-json is slow to compile.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

namespace coshim::inspect {

using Json = nlohmann::ordered_json;

// What is unknown or does not apply is null.
template <class T>
Json or_null(const T& value) {
  return value != T{} ? Json(value) : Json();
}

inline Json or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

void print(const Json& json);

}  // namespace coshim::inspect
