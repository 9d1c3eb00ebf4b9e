// elf_file.h: what the launcher needs to know of an ELF file, read without running it.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace coshim {

struct Architecture {
  unsigned machine = 0;
  unsigned bits = 0;
  bool big_endian = false;

  bool operator==(const Architecture&) const = default;
  std::string name() const;
};

struct ElfFile {
  Architecture architecture;
  bool loadable = false;      // a program or a shared library, not an object or a core file
  std::string loader;         // empty when nothing links it at run time
  bool tail_missing = false;  // cut short, but only after all that the kernel loads

  // From the section table, which a working program may lack.
  std::string soname;
  std::vector<std::string> libraries;
  std::string library_path;  // its RUNPATH or RPATH
  std::set<std::string, std::less<>> imports;
  std::string sanitizer;  // such as "AddressSanitizer"
  bool is_go = false;
};

// Throws Failure for a file that is unreadable, truncated or not ELF.
ElfFile read_elf_file(const std::string& path);

}  // namespace coshim
