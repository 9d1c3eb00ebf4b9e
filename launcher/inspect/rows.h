// rows.h: the state of each coroutine, and what it waits for.
#pragma once

#include "launcher/inspect/runtime.h"

namespace coshim::inspect {

// Without the details of the wait, which take time to find.
Row summarise(const Runtime& runtime, const Task& task);

// With variables and descriptors by number, since their names are slow to find.
std::vector<Row> list_briefly(const Runtime& runtime);

std::vector<Row> list_coroutines(const Runtime& runtime);

// By one of kOrders. Any other word leaves them as they are.
void sort_rows(std::vector<Row>& rows, std::string_view order);

}  // namespace coshim::inspect
