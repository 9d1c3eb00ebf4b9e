#include "shim/analysis/image/report.h"

#include <fcntl.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "asm/syscall.h"
#include "shim/settings/printable.h"

namespace coshim::analysis {
namespace {

constexpr size_t kLongestName = 120;

const char* file_name(const code::Module& module) {
  return *module.name() != '\0' ? basename(module.name()) : program_invocation_short_name;
}

// Empty if the file is too short, or the table unreasonably long.
template <typename T>
Vector<T> read_table(long file, uint64_t offset, uint64_t bytes) {
  constexpr uint64_t kLongest = 16 << 20;
  Vector<T> table(bytes <= kLongest ? bytes / sizeof(T) : 0);
  const long size = table.size() * sizeof(T);
  return raw::call(SYS_pread64, file, table.data(), size, offset) == size ? table : Vector<T>();
}

// The name of the variable that holds `address`, from .symtab or .dynsym. Empty if there is none.
Vector<char> name_in_file(long file, const code::Module& module, uintptr_t address) {
  const auto header = read_table<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr));
  if (header.empty()) return {};
  // The file may have been replaced since it was loaded.
  const auto segments = read_table<std::byte>(file, header[0].e_phoff, module.headers().size_bytes());
  if (!std::ranges::equal(segments, std::as_bytes(module.headers()))) return {};
  const auto sections =
      read_table<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& section : sections) {
    if ((section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) ||
        section.sh_link >= sections.size())
      continue;
    for (const Elf64_Sym& symbol : read_table<Elf64_Sym>(file, section.sh_offset, section.sh_size)) {
      if (ELF64_ST_TYPE(symbol.st_info) == STT_OBJECT &&
          address - module.base() - symbol.st_value < symbol.st_size)
        return read_table<char>(file, sections[section.sh_link].sh_offset + symbol.st_name, kLongestName);
    }
  }
  return {};
}

// Without the version of a copied symbol, or the number that gcc gives to a function's static.
Vector<char> name_of_variable(const code::Module& module, uintptr_t address) {
  const char* path = *module.name() != '\0' ? module.name() : "/proc/self/exe";
  const long file = raw::call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  Vector<char> name = name_in_file(file, module, address);
  raw::call(SYS_close, file);
  const auto ends = [](char c, char next) { return c == '@' || (c == '.' && next >= '0' && next <= '9'); };
  name.erase(std::ranges::adjacent_find(name, ends), name.end());
  return name;
}

}  // namespace

void Report::refuse(const char* format, ...) {
  if (has_obstacle()) return;
  char text[2 * sizeof verdict.reason];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  make_printable(text, verdict.reason);
}

void Report::hand_on(const char* why) {
  verdict.outcome = Outcome::kHandsOn;
  verdict.reason[0] = '\0';
  refuse("%s", why);
}

void Report::refuse_data(uintptr_t location, const char* predicate) {
  if (has_obstacle()) return;
  if (region_around(kRegisters).contains(location)) {
    refuse("a local variable in register %s %s", kRegisterNames[(location - kRegisters) / 8], predicate);
  } else if (region_around(kErrno).contains(location)) {
    refuse("errno %s", predicate);
  } else if (location >= kMadeUp) {
    refuse("%s %s", location >= kFirstBlock - kRegionSize / 2 ? "a block from malloc" : "a temporary value",
           predicate);
  } else if (location < site_.stack_pointer && image_.is_stack(location)) {
    refuse("a local variable at %s-%#lx %s", kRegisterNames[kStackPointer], site_.stack_pointer - location,
           predicate);
  } else if (Span{site_.stack_pointer, site_.stack_end}.contains(location)) {
    refuse("a local variable at %s+%#lx %s", kRegisterNames[kStackPointer], location - site_.stack_pointer,
           predicate);
  } else if (const code::Module* module = image_.module_at(location)) {
    const Vector<char> name = name_of_variable(*module, location);
    name.empty()
        ? refuse("the variable at %.80s+%#lx %s", file_name(*module), location - module->base(), predicate)
        : refuse("the variable '%.*s' %s", static_cast<int>(name.size()), name.data(), predicate);
  } else {
    refuse("memory at %#lx, allocated before the loop, %s", location, predicate);
  }
}

void Report::refuse_code(uintptr_t pc, const char* predicate) {
  if (has_obstacle()) return;
  if (const code::Module* module = image_.module_at(pc)) {
    refuse("the code at %.80s+%#lx %s", file_name(*module), pc - module->base(), predicate);
  } else {
    refuse("the code at %#lx %s", pc, predicate);
  }
}

}  // namespace coshim::analysis
