// libraries.h: the libraries that the loader would map for a program, found without running anything.
#pragma once

#include "launcher/elf_file.h"
#include "launcher/words.h"

namespace coshim::advice {

struct Libraries {
  std::vector<std::pair<std::string, ElfFile>> found;  // by the name asked for, the nearest first
  Lines missing;                                       // or unreadable
};

Libraries libraries_of(const std::string& binary, const ElfFile& elf);

}  // namespace coshim::advice
