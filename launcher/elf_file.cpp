#include "launcher/elf_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>
#include <unistd.h>

#include <cstring>
#include <memory>

#include "launcher/failure.h"

namespace coshim {
namespace {

struct Sanitizer {
  std::string_view name;
  std::string_view symbol;  // imported, or exported when the runtime is linked in
  std::string_view library;
};

constexpr Sanitizer kSanitizers[] = {
    {"AddressSanitizer", "__asan_init", "libasan.so"},
    {"HWAddressSanitizer", "__hwasan_init", "libhwasan.so"},
    {"LeakSanitizer", "__lsan_init", "liblsan.so"},
    {"MemorySanitizer", "__msan_init", "libclang_rt.msan"},
    {"ThreadSanitizer", "__tsan_init", "libtsan.so"},
};

using ElfHandle = std::unique_ptr<Elf, decltype(&elf_end)>;

ElfHandle open_elf(const std::string& path) {
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) throw cannot_run(printable(path), errno);
  elf_version(EV_CURRENT);
  ElfHandle elf(elf_begin(fd, ELF_C_READ_MMAP, nullptr), elf_end);
  elf_cntl(elf.get(), ELF_C_FDREAD);
  close(fd);
  return elf;
}

bool within(uint64_t offset, uint64_t length, size_t size) {
  return offset <= size && length <= size - offset;
}

std::string_view string_at(Elf* elf, size_t table, size_t offset) {
  const char* text = elf_strptr(elf, table, offset);
  return text != nullptr ? text : "";
}

// False if the file lacks something that the kernel would load.
bool read_segments(Elf* elf, const GElf_Ehdr& header, ElfFile& file) {
  size_t size = 0;
  const char* bytes = elf_rawfile(elf, &size);
  for (int i = 0; i < header.e_phnum; ++i) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf, i, &segment) == nullptr) return false;
    if (segment.p_filesz == 0 || (segment.p_type != PT_LOAD && segment.p_type != PT_INTERP)) continue;
    if (!within(segment.p_offset, segment.p_filesz, size)) return false;
    const char* start = bytes + segment.p_offset;
    if (segment.p_type == PT_INTERP) file.loader.assign(start, strnlen(start, segment.p_filesz));
  }
  file.tail_missing = !within(header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize, size);
  return true;
}

void read_symbols(Elf* elf, Elf_Data* data, size_t strings, ElfFile& file) {
  GElf_Sym symbol;
  for (int i = 1; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const std::string_view name = string_at(elf, strings, symbol.st_name);
    const bool imported = symbol.st_shndx == SHN_UNDEF;
    if (imported) file.imports.emplace(name);
    if (imported && GELF_ST_BIND(symbol.st_info) == STB_WEAK) continue;  // only asks if there is one
    for (const Sanitizer& sanitizer : kSanitizers) {
      if (name == sanitizer.symbol) file.sanitizer = sanitizer.name;
    }
  }
}

void read_dynamic(Elf* elf, Elf_Data* data, size_t strings, ElfFile& file) {
  GElf_Dyn entry;
  for (int i = 0; gelf_getdyn(data, i, &entry) != nullptr; ++i) {
    if (entry.d_tag == DT_SONAME) file.soname = string_at(elf, strings, entry.d_un.d_val);
    if (entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH)
      file.library_path = string_at(elf, strings, entry.d_un.d_val);
    if (entry.d_tag != DT_NEEDED) continue;
    const std::string& library = file.libraries.emplace_back(string_at(elf, strings, entry.d_un.d_val));
    for (const Sanitizer& sanitizer : kSanitizers) {
      if (library.starts_with(sanitizer.library)) file.sanitizer = sanitizer.name;
    }
  }
}

void read_sections(Elf* elf, ElfFile& file) {
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    const std::string_view name = string_at(elf, names, header.sh_name);
    if (name == ".go.buildinfo" || name == ".note.go.buildid") file.is_go = true;
    if (header.sh_type == SHT_DYNSYM) read_symbols(elf, elf_getdata(section, nullptr), header.sh_link, file);
    if (header.sh_type == SHT_DYNAMIC) read_dynamic(elf, elf_getdata(section, nullptr), header.sh_link, file);
  }
}

}  // namespace

std::string Architecture::name() const {
  constexpr std::pair<unsigned, const char*> kNames[] = {
      {EM_X86_64, "x86-64"}, {EM_386, "x86"},       {EM_AARCH64, "AArch64"}, {EM_ARM, "Arm"},
      {EM_RISCV, "RISC-V"},  {EM_PPC64, "PowerPC"}, {EM_S390, "s390"},       {EM_MIPS, "MIPS"}};
  std::string family = fmt::format("ELF machine {}", machine);
  for (const auto& [number, text] : kNames) {
    if (number == machine) family = text;
  }
  return fmt::format("{} ({}-bit{})", family, bits, big_endian ? ", big-endian" : "");
}

ElfFile read_elf_file(const std::string& path) {
  const Failure damaged(kExitCannotRun, printable(path) + ": the ELF file is truncated or damaged");
  const ElfHandle elf = open_elf(path);
  GElf_Ehdr header;
  if (gelf_getehdr(elf.get(), &header) == nullptr) throw Failure(damaged);

  ElfFile file;
  file.architecture = {header.e_machine, header.e_ident[EI_CLASS] == ELFCLASS64 ? 64U : 32U,
                       header.e_ident[EI_DATA] == ELFDATA2MSB};
  file.loadable = header.e_type == ET_EXEC || header.e_type == ET_DYN;
  if (!read_segments(elf.get(), header, file)) throw Failure(damaged);
  read_sections(elf.get(), file);
  return file;
}

}  // namespace coshim
