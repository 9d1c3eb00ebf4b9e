#pragma once

#include <cstdio>
#include <cstdlib>

#define REQUIRE(condition) \
  ((condition) ? void() : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))
