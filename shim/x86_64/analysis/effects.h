// effects.h: what library functions do, as far as the analysis cares. The table is in effect_table.cpp.
#pragma once

#include <optional>
#include <string_view>

#include "shim/x86_64/analysis/arena.h"

namespace coshim::analysis {

// Lets a switch name the words of the table.
constexpr uint32_t verb(std::string_view word) {
  uint32_t hash = 2166136261;
  for (const char letter : word) hash = (hash ^ letter) * 16777619;
  return hash;
}

struct Parameter {
  enum Kind : uint8_t { kAbsent, kArgument, kFile, kProduct, kLiteral };
  Kind kind = kAbsent;
  uint8_t factor = 0;  // The second argument of a product.
  int16_t number = 0;
};

struct Step {
  uint32_t verb;
  std::array<Parameter, 3> parameters;
};

using Effect = Vector<Step>;

std::string_view effect_table();
std::optional<Effect> find_effect(std::string_view function);

}  // namespace coshim::analysis
