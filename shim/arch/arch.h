// The processor, for the preload. Outside a processor's folder, only an arch.h includes from inside it.
#pragma once

#if defined(__x86_64__)
#include "shim/x86_64/frames.h"
#include "shim/x86_64/machine.h"
#endif
