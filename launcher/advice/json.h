#pragma once

#include "launcher/advice/comparison.h"
#include "launcher/advice/findings.h"

namespace coshim::advice {

void print_json(const Comparison& result, const std::string& judgement);
void print_json(const Findings& findings);

}  // namespace coshim::advice
