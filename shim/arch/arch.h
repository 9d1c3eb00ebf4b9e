// The processor, for the preload. No other file outside a processor's folder includes one from inside it.
#pragma once

#if defined(__x86_64__)
#include "shim/x86_64/machine.h"
#endif
