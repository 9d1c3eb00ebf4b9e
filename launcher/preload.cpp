#include "launcher/preload.h"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "launcher/failure.h"
#include "launcher/words.h"

namespace coshim {
namespace {

namespace fs = std::filesystem;

constexpr char kLibraryName[] = "libcoshim.so";

// ld.so(8): LD_PRELOAD is split at spaces and colons, has $ tokens expanded, and knows no escapes.
bool fits_ld_preload(const std::string& path) { return path.find_first_of(" :$") == std::string::npos; }

// Not /tmp: once it has been cleaned, anyone could put a library where a server's children look for ours.
fs::path cache_folder() {
  if (const char* cache = getenv("XDG_CACHE_HOME"); cache != nullptr && cache[0] == '/') return cache;
  if (const char* home = getenv("HOME"); home != nullptr && home[0] == '/') return fs::path(home) / ".cache";
  const passwd* user = getpwuid(geteuid());
  return fs::path(user != nullptr ? user->pw_dir : "/nonexistent") / ".cache";
}

// A symbolic link to the library, under a name that LD_PRELOAD can hold.
std::string plain_alias(const std::string& library) {
  const fs::path link =
      cache_folder() / fmt::format("coshim/{:x}", std::hash<std::string>{}(library)) / kLibraryName;
  if (fits_ld_preload(link)) {
    std::error_code ignored;  // An earlier or concurrent launcher may have made it: the result decides.
    fs::create_directories(link.parent_path(), ignored);
    fs::create_symlink(library, link, ignored);
    if (fs::read_symlink(link, ignored) == library) return link;
  }
  throw Failure(
      kExitFailed,
      fmt::format("LD_PRELOAD cannot hold the space, colon or $ in {}, and {} cannot stand in for it; "
                  "move coshim, or set XDG_CACHE_HOME to a writable folder with a plain name",
                  printable(library), printable(link.native())));
}

}  // namespace

Library find_library() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  const std::string places[] = {folder / kLibraryName,
                                (folder / COSHIM_LIBDIR_FROM_BINDIR / kLibraryName).lexically_normal()};
  for (const std::string& path : places) {
    if (access(path.c_str(), F_OK) != 0) continue;
    try {
      return {path, read_elf_file(path).architecture};
    } catch (const Failure& failure) {
      throw Failure(kExitFailed, failure.what());  // 126 and 127 would blame the program
    }
  }
  throw Failure(kExitFailed, fmt::format("cannot find {}: tried {} and {}", kLibraryName,
                                         printable(places[0]), printable(places[1])));
}

void remove_from_ld_preload() {
  const char* inherited = getenv("LD_PRELOAD");
  std::string before = inherited != nullptr ? inherited : "";
  std::ranges::replace(before, ' ', ':');
  std::istringstream entries(before);
  Lines kept;
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (!entry.empty() && fs::path(entry).filename() != kLibraryName) kept.push_back(entry);
  }
  kept.empty() ? unsetenv("LD_PRELOAD") : setenv("LD_PRELOAD", joined(kept, ":").c_str(), 1);
}

void add_to_ld_preload(const Library& library) {
  remove_from_ld_preload();
  const char* others = getenv("LD_PRELOAD");
  const std::string ours = fits_ld_preload(library.path) ? library.path : plain_alias(library.path);
  setenv("LD_PRELOAD", (others != nullptr ? joined({others, ours}, ":") : ours).c_str(), 1);
}

}  // namespace coshim
