/* Programs for libco often include this private header and use nothing from it. The types stay opaque. */
#pragma once

#include <co_routine.h>
#include <coctx.h>
