/* libco's names for epoll. These are the kernel's calls: co_epoll_wait blocks the thread. */
#pragma once

/* Programs count on libco's header for all of these. */
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/types.h>
#include <time.h>

struct co_epoll_res {
  int size;
  struct epoll_event* events;
};

/* NOLINTBEGIN(modernize-use-nullptr): this is also C, and C++98. */

/* Makes room for `size` events. Null on failure. */
static inline struct co_epoll_res* co_epoll_res_alloc(int size) {
  struct co_epoll_res* result = size < 0 ? NULL : (struct co_epoll_res*)malloc(sizeof *result);
  if (!result) return NULL;
  result->size = size;
  result->events = (struct epoll_event*)calloc((size_t)size, sizeof *result->events);
  if (result->events) return result;
  free(result);
  return NULL;
}

/* NOLINTEND(modernize-use-nullptr) */

static inline void co_epoll_res_free(struct co_epoll_res* result) {
  if (result) free(result->events);
  free(result);
}

static inline int co_epoll_create(int size) { return epoll_create(size); }

static inline int co_epoll_ctl(int set, int operation, int fd, struct epoll_event* event) {
  return epoll_ctl(set, operation, fd, event);
}

/* Fetches no more events than `result` has room for. */
static inline int co_epoll_wait(int set, struct co_epoll_res* result, int most, int timeout_ms) {
  return epoll_wait(set, result->events, most < result->size ? most : result->size, timeout_ms);
}
