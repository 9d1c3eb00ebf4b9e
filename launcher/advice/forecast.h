// forecast.h: what coshim is likely to do for a server that behaves as this one did.
#pragma once

#include <string>

#include "launcher/advice/watch.h"

namespace coshim::advice {

struct Forecast {
  std::string outcome;  // "gain", "small gain", "no gain" or "unknown"
  std::string why;
};

Forecast forecast(const Activity& activity);

}  // namespace coshim::advice
