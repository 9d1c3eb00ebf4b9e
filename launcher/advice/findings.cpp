#include "launcher/advice/findings.h"

#include <fmt/core.h>

#include "launcher/advice/json.h"

namespace coshim::advice {

void Findings::print(bool as_json) const {
  if (as_json) return print_json(*this);
  for (const Row& row : rows) {
    for (const std::string& text : row.text) fmt::print("{:<12}{}\n", row.label + ':', text);
    if (row.text.empty()) fmt::print("{:<12}nothing that shows\n", row.label + ':');
  }
}

}  // namespace coshim::advice
