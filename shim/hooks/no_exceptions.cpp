// The analysis's containers name this function. libstdc++'s own would bring along its exception support,
// which allocates an emergency pool when any process loads the preload.
#include <bits/functexcept.h>

#include "core/message.h"

void std::__throw_length_error(const char* what) { coshim::fatal(what); }
