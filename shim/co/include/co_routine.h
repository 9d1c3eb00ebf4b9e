/* coshim's coroutine library, with libco's interface. The manual is library.md.
   Unless it says otherwise, a call that returns int gives 0, or -1 with errno set. */
#pragma once

#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, modernize-use-nullptr): this is also C, and C++98. */
typedef struct stCoRoutine_t stCoRoutine_t;
typedef struct stCoEpoll_t stCoEpoll_t;
typedef struct stCoCond_t stCoCond_t;
typedef struct stShareStack_t stShareStack_t;

typedef struct stCoRoutineAttr_t {
  int stack_size;              /* zero or less means 128 KiB; the most is 8 MiB */
  stShareStack_t* share_stack; /* if set, the coroutine has no stack of its own */
#ifdef __cplusplus
  stCoRoutineAttr_t() : stack_size(128 * 1024), share_stack(NULL) {}
#endif
} stCoRoutineAttr_t;

typedef void* (*pfn_co_routine_t)(void* argument);
typedef int (*pfn_co_eventloop_t)(void* argument);
typedef int (*pfn_co_rank_t)(stCoRoutine_t* co, bool was_woken, void* argument);
typedef void (*pfn_co_per_cpu_t)(int cpu, void* argument);
/* NOLINTEND(modernize-use-using, modernize-use-nullptr) */

#pragma GCC visibility push(default)

/* Coroutines. Each belongs to the thread that made it. */
int co_create(stCoRoutine_t** co, const stCoRoutineAttr_t* attributes, pfn_co_routine_t function,
              void* argument);
void co_resume(stCoRoutine_t* co);
void co_yield_ct(void);
stCoRoutine_t* co_self(void);
void co_release(stCoRoutine_t* co);
void co_reset(stCoRoutine_t* co);

#if !defined(__cpp_impl_coroutine) && !defined(__cpp_coroutines)
/* clang-format off */
static inline void co_yield(stCoRoutine_t* co __attribute__((unused))) { co_yield_ct(); }
/* clang-format on */
#endif

/* Shared stacks, which new coroutines are given in turn. */
stShareStack_t* co_alloc_sharestack(int count, int size);
int co_free_sharestack(stShareStack_t* stacks);

/* Values of each coroutine's own. co_setspecific returns 0 or an error number. */
void* co_getspecific(pthread_key_t key);
int co_setspecific(pthread_key_t key, const void* value);

/* The calling thread's event loop, which ends when `check` returns -1. That is called after each round
   of coroutines, and every millisecond while there are none to run. */
stCoEpoll_t* co_get_epoll_ct(void);
void co_eventloop(stCoEpoll_t* loop, pfn_co_eventloop_t check, void* argument);

/* As poll and accept, but other coroutines run meanwhile. */
int co_poll(stCoEpoll_t* loop, struct pollfd* fds, nfds_t count, int timeout_ms);
int co_accept(int fd, struct sockaddr* peer, socklen_t* size);

/* While this is on, the calling coroutine's blocking socket calls, polls and sleeps let others run. */
void co_enable_hook_sys(void);
void co_disable_hook_sys(void);
bool co_is_enable_sys_hook(void);

/* Gives each coroutine whose hooks are on its own value of these environment variables. Call it once. */
void co_set_env_list(const char* const names[], size_t count);

/* Conditions. A timeout of zero or less is none. A wait that times out returns 0 with errno ETIMEDOUT. */
stCoCond_t* co_cond_alloc(void);
int co_cond_free(stCoCond_t* condition);
int co_cond_signal(stCoCond_t* condition);
int co_cond_broadcast(stCoCond_t* condition);
int co_cond_timedwait(stCoCond_t* condition, int timeout_ms);

/* Writes one line to stderr. */
void co_log_err(const char* format, ...);

/* The rest is beyond libco. */

/* Makes a key whose values are passed to free() with their coroutine or thread. Never delete it.
   Returns 0 or an error number. */
int co_owning_key_create(pthread_key_t* key);

/* Makes a coroutine and queues it for the loop. If `co` is null, it is released when it finishes. */
int co_spawn(stCoRoutine_t** co, const stCoRoutineAttr_t* attributes, pfn_co_routine_t function,
             void* argument);
/* Waits until it has finished, and releases it. */
int co_join(stCoRoutine_t* co, void** result);
/* With 0, goes to the back of the ready queue. */
int co_sleep(int64_t milliseconds);
/* Runs the loop until no coroutine is ready or waiting. */
int co_run(void);
/* Runs `function` as a coroutine on a pinned thread for each CPU, and waits until all their loops end. */
int co_run_per_cpu(pfn_co_per_cpu_t function, void* argument);

/* The order of the calling thread's ready queue. With a function, the lowest rank runs first. */
enum { CO_POLICY_FIFO, CO_POLICY_WOKEN_FIRST };
int co_set_policy(int policy);
int co_set_custom_policy(pfn_co_rank_t rank, void* argument);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
