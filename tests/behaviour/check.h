// check.h: assertions for programs that test themselves. Exit status 0 passes, 1 fails, 77 skips.
#pragma once

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

// Avoids stdio's locks and exit handlers, so that it works in signal handlers and forked children.
__attribute__((noreturn)) static inline void check_failed(const char* file, int line, const char* claim,
                                                          long left, long right) {
  char text[512];
  snprintf(text, sizeof text, "%s:%d: failed: %s (left %ld, right %ld, errno %d %s)\n", file, line, claim,
           left, right, errno, errno ? strerrorname_np(errno) : "");
  _exit(write(STDERR_FILENO, text, strlen(text)) < 0 ? 2 : 1);
}

#define CHECK_COMPARE(left, op, right, claim)                                       \
  __extension__({                                                                   \
    const long left_ = (long)(left);                                                \
    const long right_ = (long)(right);                                              \
    if (!(left_ op right_)) check_failed(__FILE__, __LINE__, claim, left_, right_); \
    left_;                                                                          \
  })

// Each yields its first argument.
#define CHECK(condition) CHECK_COMPARE(!!(condition), ==, 1, #condition)
#define CHECK_EQ(left, right) CHECK_COMPARE(left, ==, right, #left " == " #right)
#define CHECK_NE(left, right) CHECK_COMPARE(left, !=, right, #left " != " #right)
#define CHECK_GE(left, right) CHECK_COMPARE(left, >=, right, #left " >= " #right)
#define CHECK_LE(left, right) CHECK_COMPARE(left, <=, right, #left " <= " #right)
#define CHECK_OK(call) CHECK_COMPARE(call, !=, -1, #call " succeeds")
#define CHECK_0(call) CHECK_COMPARE(call, ==, 0, #call " == 0")
#define CHECK_STR(left, right) CHECK_COMPARE(strcmp(left, right), ==, 0, #left " equals " #right)
#define CHECK_FAILS(call, error) \
  (CHECK_COMPARE(call, ==, -1, #call " fails"), CHECK_COMPARE(errno, ==, error, #call " sets " #error))

__attribute__((noreturn)) static inline void skip(const char* reason) {
  dprintf(STDOUT_FILENO, "%s\n", reason);
  _exit(77);
}
