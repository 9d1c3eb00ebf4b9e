/* The calls that programs take from libco's private header. The types stay opaque.
   C++ programs also declare these calls themselves, so in C++ they have C++ linkage, as in libco. */
#pragma once

#include <co_routine.h>
#include <coctx.h>

typedef struct stCoRoutineEnv_t stCoRoutineEnv_t; /* NOLINT(modernize-use-using): this is also C. */

#pragma GCC visibility push(default)

/* Starts the calling thread's environment, unless it has one. */
void co_init_curr_thread_env(void);
/* Null until the environment has started. */
stCoRoutineEnv_t* co_get_curr_thread_env(void);

/* Other names for co_self, co_release and co_yield_ct. */
stCoRoutine_t* GetCurrThreadCo(void);
void co_free(stCoRoutine_t* co);
void co_yield_env(stCoRoutineEnv_t* environment);

#pragma GCC visibility pop
