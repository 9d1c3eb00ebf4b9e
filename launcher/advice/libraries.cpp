// Near enough to the search in ld.so(8). Asking the loader, as ldd(1) does, can run the program's code.
#include "launcher/advice/libraries.h"

#include <dlfcn.h>

#include <deque>
#include <filesystem>

#include "launcher/failure.h"
#include "launcher/inspect/proc.h"

namespace coshim::advice {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<fs::path>;

// LD_LIBRARY_PATH and the system's folders are the same for this process.
Folders common_folders() {
  void* self = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo size{};
  dlinfo(self, RTLD_DI_SERINFOSIZE, &size);
  std::vector<Dl_serinfo> search(size.dls_size / sizeof size + 1, size);
  dlinfo(self, RTLD_DI_SERINFO, search.data());
  const Dl_serpath* paths = search[0].dls_serpath;
  Folders folders;
  for (unsigned i = 0; i < size.dls_cnt; ++i) folders.emplace_back(paths[i].dls_name);
  // These stand in for the loader's cache.
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator("/etc/ld.so.conf.d", ignored)) {
    for (const std::string& line : inspect::split(inspect::read_file(entry.path()), '\n')) {
      if (line.starts_with('/')) folders.emplace_back(line);
    }
  }
  return folders;
}

// The file's own run path, and then those of the files that led to it.
Folders folders_for(const fs::path& file, const ElfFile& elf, Folders inherited) {
  auto place = inherited.begin();
  for (std::string folder : inspect::split(elf.library_path, ':')) {
    for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
      if (folder.starts_with(token)) folder.replace(0, token.size(), fs::canonical(file).parent_path());
    }
    place = inherited.insert(place, folder) + 1;
  }
  return inherited;
}

std::optional<std::pair<fs::path, ElfFile>> find(const std::string& name, const Folders& folders,
                                                 const Architecture& architecture) {
  for (const fs::path& folder : folders) {
    std::error_code ignored;
    if (!is_regular_file(folder / name, ignored)) continue;
    try {
      ElfFile elf = read_elf_file(folder / name);
      if (elf.architecture == architecture) return std::pair(folder / name, std::move(elf));
    } catch (const Failure&) {
      break;
    }
  }
  return std::nullopt;
}

}  // namespace

Libraries libraries_of(const std::string& binary, const ElfFile& elf) {
  Libraries all;
  std::set<std::string> seen;
  std::deque<std::pair<Lines, Folders>> wanted = {
      {elf.libraries, folders_for(binary, elf, common_folders())}};
  for (; !wanted.empty(); wanted.pop_front()) {
    const auto& [names, folders] = wanted.front();
    for (const std::string& name : names) {
      if (!seen.insert(name).second) continue;
      if (auto library = find(name, folders, elf.architecture)) {
        auto& [path, file] = *library;
        wanted.emplace_back(file.libraries, folders_for(path, file, folders));
        all.found.emplace_back(name, std::move(file));
      } else {
        all.missing.push_back(name);
      }
    }
  }
  return all;
}

}  // namespace coshim::advice
