// The calls of co_routine_inner.h, each under its C++ name and its C name.
#include "shim/co/home.h"
#include "shim/co/include/co_routine_inner.h"
#include "shim/hooks/next.h"

using coshim::co::Homes;

void co_init_curr_thread_env() { Homes::get(); }
stCoRoutineEnv_t* co_get_curr_thread_env() { return reinterpret_cast<stCoRoutineEnv_t*>(Homes::peek()); }
stCoRoutine_t* GetCurrThreadCo() { return co_self(); }
void co_free(stCoRoutine_t* co) { co_release(co); }
void co_yield_env(stCoRoutineEnv_t*) { co_yield_ct(); }

namespace for_c {

COSHIM_EXPORT void co_init_curr_thread_env() { ::co_init_curr_thread_env(); }
COSHIM_EXPORT stCoRoutineEnv_t* co_get_curr_thread_env() { return ::co_get_curr_thread_env(); }
COSHIM_EXPORT stCoRoutine_t* GetCurrThreadCo() { return ::GetCurrThreadCo(); }
COSHIM_EXPORT void co_free(stCoRoutine_t* co) { ::co_free(co); }
COSHIM_EXPORT void co_yield_env(stCoRoutineEnv_t* environment) { ::co_yield_env(environment); }

}  // namespace for_c
