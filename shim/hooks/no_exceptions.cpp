// The standard containers name these functions. libstdc++'s own would bring along its exception support,
// which allocates an emergency pool when any process loads the preload.
#include <bits/functexcept.h>

#include "core/message.h"

void std::__throw_length_error(const char* what) { coshim::fatal(what); }
void std::__throw_out_of_range_fmt(const char* what, ...) { coshim::fatal(what); }
