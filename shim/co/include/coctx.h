/* As co_routine_inner.h: programs get only the standard header that libco's brings in. */
#pragma once

#include <stdlib.h>
