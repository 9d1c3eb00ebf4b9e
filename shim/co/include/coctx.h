/* Programs include this private header of libco's, and use only the standard one that it brings in. */
#pragma once

#include <stdlib.h>
