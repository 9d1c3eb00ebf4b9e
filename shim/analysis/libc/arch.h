#pragma once

#if defined(__x86_64__)
#include "shim/analysis/x86_64/machine.h"
#endif
