#include "launcher/inspect/core_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>
#include <sys/mman.h>
#include <sys/procfs.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "launcher/failure.h"
#include "launcher/inspect/proc.h"

namespace coshim::inspect {
namespace {

// As much of it as is there.
std::string_view part_of(std::string_view bytes, size_t offset, size_t size = std::string_view::npos) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

template <class T>
T value_at(std::string_view bytes, size_t offset = 0) {
  T value{};
  part_of(bytes, offset).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::string_view bytes_from(const std::map<uintptr_t, std::string_view>& ranges, uintptr_t address) {
  auto range = ranges.upper_bound(address);
  if (range == ranges.begin()) return {};
  --range;
  return part_of(range->second, address - range->first);
}

}  // namespace

CoreFile::CoreFile(const std::string& path) {
  const auto refuse = [&](const char* why) { throw Failure(kExitFailed, printable(path) + ": " + why); };
  if (access(path.c_str(), R_OK) != 0) refuse(strerror(errno));
  const std::string_view file = map_file(path);
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_memory(const_cast<char*>(file.data()), file.size()),
                                                     elf_end);
  GElf_Ehdr header;
  if (!gelf_getehdr(elf.get(), &header) || header.e_type != ET_CORE || header.e_machine != EM_X86_64)
    refuse("not the core file of an x86-64 program, or still compressed");

  std::vector<GElf_Phdr> notes;
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf.get(), i, &segment); ++i) {
    const std::string_view bytes = part_of(file, segment.p_offset, segment.p_filesz);
    if (bytes.size() != segment.p_filesz) refuse("the core file is truncated");
    if (segment.p_type == PT_LOAD) dumped_[segment.p_vaddr] = bytes;
    if (segment.p_type == PT_NOTE) notes.push_back(segment);
  }
  for (const GElf_Phdr& each : notes) {
    Elf_Data* data = elf_getdata_rawchunk(elf.get(), each.p_offset, each.p_filesz, ELF_T_NHDR);
    GElf_Nhdr note;
    for (size_t at = 0, owner = 0, body = 0;
         data && (at = gelf_getnote(data, at, &note, &owner, &body)) != 0;)
      read_note(note.n_type, part_of(file, each.p_offset + body, note.n_descsz));
  }
  if (registers.empty()) refuse("the core file is truncated or damaged");
}

std::string_view CoreFile::map_file(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return {};
  const size_t size = file.st_size;
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  close(fd);
  if (memory == MAP_FAILED) return {};
  mappings_.emplace_back(memory, [size](void* start) { munmap(start, size); });
  return {static_cast<char*>(memory), size};
}

void CoreFile::read_note(unsigned type, std::string_view note) {
  if (type == NT_PRSTATUS) {
    registers[value_at<elf_prstatus>(note).pr_pid] =
        value_at<user_regs_struct>(note, offsetof(elf_prstatus, pr_reg));
  } else if (type == NT_PRPSINFO) {
    const auto process = value_at<elf_prpsinfo>(note);
    pid = process.pr_pid;
    name.assign(process.pr_fname, strnlen(process.pr_fname, sizeof process.pr_fname));
  } else if (type == NT_FILE) {
    read_file_note(note);
  }
}

// A count and a page size, a range and an offset in pages for each mapping, and then their paths.
void CoreFile::read_file_note(std::string_view note) {
  struct Head {
    uint64_t count, page;
  };
  struct Entry {
    uint64_t begin, end, pages;
  };
  const auto [count, page] = value_at<Head>(note);
  const std::vector<std::string> paths = split(part_of(note, sizeof(Head) + count * sizeof(Entry)), '\0');
  std::map<std::string, std::string_view> files;
  for (size_t i = 0; i < std::min(count, paths.size()); ++i) {
    const auto [begin, end, pages] = value_at<Entry>(note, sizeof(Head) + i * sizeof(Entry));
    const auto [entry, is_new] = files.try_emplace(paths[i]);
    std::string_view& file = entry->second;
    // The first page of a program or library is dumped, and has its build id. Another build would mislead.
    const std::string_view first_page = bytes_from(dumped_, begin).substr(0, PAGE_SIZE);
    if (is_new && first_page.starts_with(ELFMAG)) file = map_file(paths[i]);
    if (is_new && !file.starts_with(first_page)) file = {};
    struct stat identity {};
    if (!file.empty()) stat(paths[i].c_str(), &identity);
    from_files_[begin] = part_of(file, pages * page, end - begin);
    maps +=
        fmt::format("{:x}-{:x} r-xp {:x} 0:0 {} {}\n", begin, end, pages * page, identity.st_ino, paths[i]);
  }
}

size_t CoreFile::read_some(uintptr_t address, void* buffer, size_t bytes) const {
  size_t done = 0;
  while (done < bytes) {
    std::string_view source = bytes_from(dumped_, address + done);
    if (source.empty()) source = bytes_from(from_files_, address + done);
    if (source.empty()) break;
    done += source.copy(static_cast<char*>(buffer) + done, bytes - done);
  }
  return done;
}

}  // namespace coshim::inspect
