// rows.h: the state of each coroutine, and what it waits for.
#pragma once

#include "launcher/inspect/runtime.h"

namespace coshim::inspect {

// Without the details of the wait, which take time to find.
Row summarise(const Runtime& runtime, const Task& task);

std::vector<Row> list_coroutines(const Runtime& runtime);

}  // namespace coshim::inspect
