// preload.h: finds libcoshim.so and puts it in LD_PRELOAD.
#pragma once

#include <string>

#include "launcher/elf_file.h"

namespace coshim {

struct Library {
  std::string path;
  Architecture architecture;
};

// Looks beside the launcher, as in a build tree, then where an installed tree has it. Never in the
// working directory. Throws Failure.
Library find_library();

// Takes out any copy of the library.
void remove_from_ld_preload();

// Goes last, so that the user's entries keep their order and a sanitizer stays first.
void add_to_ld_preload(const Library& library);

}  // namespace coshim
