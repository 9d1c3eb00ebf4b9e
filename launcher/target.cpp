#include "launcher/target.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <paths.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <sstream>

#include "launcher/failure.h"

namespace coshim {
namespace {

constexpr size_t kHeadBytes = 256;  // how much of a #! line the kernel reads
constexpr int kMaxScriptDepth = 8;  // above the kernel's own limit, which does not count env

// 0, or the errno value that stands in the way of executing it.
int execute_error(const std::string& path) {
  struct stat file;
  if (stat(path.c_str(), &file) != 0) return errno;
  if (!S_ISREG(file.st_mode)) return S_ISDIR(file.st_mode) ? EISDIR : EACCES;
  return faccessat(AT_FDCWD, path.c_str(), X_OK, AT_EACCESS) == 0 ? 0 : errno;
}

std::string require_executable(const std::string& path, const std::string& what) {
  const int error = execute_error(path);
  if (error == EACCES) throw cannot_run(what + " is not an executable file", error);
  if (error != 0) throw cannot_run(what, error);
  return path;
}

// Searches as execvp(3) does.
std::string find_program(const std::string& name, const std::string& what) {
  if (name.empty() || name.find('/') != std::string::npos) return require_executable(name, what);
  const char* search = getenv("PATH");
  std::istringstream folders(std::string(search != nullptr ? search : "/bin:/usr/bin") + ":");
  bool denied = false;
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    const int error = execute_error(path);
    if (error == 0) return path;
    denied = denied || (error == EACCES && access(path.c_str(), F_OK) == 0);
  }
  if (denied) throw cannot_run(what, EACCES);
  const int error_here = execute_error(name);
  std::string hint;
  if (error_here == 0) hint = fmt::format(" (try ./{})", printable(name));
  if (error_here == EACCES && access(name.c_str(), F_OK) == 0)
    hint = fmt::format(" (there is ./{}, but it is not executable)", printable(name));
  const std::string message = fmt::format("{}: No such file or directory in PATH{}", what, hint);
  if (hint.empty() && what == printable(name)) throw NotInPath(kExitNotFound, message);
  throw Failure(kExitNotFound, message);
}

std::optional<std::string> read_head(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return std::nullopt;
  std::string head(kHeadBytes, '\0');
  file.read(head.data(), kHeadBytes);
  head.resize(file.gcount());
  return head;
}

// The kernel splits at spaces and tabs only, so a carriage return stays part of a name.
std::vector<std::string> split_words(std::string_view line) {
  std::vector<std::string> words;
  for (size_t start = 0; (start = line.find_first_not_of(" \t", start)) != std::string_view::npos;) {
    start += words.emplace_back(line.substr(start, line.find_first_of(" \t", start) - start)).size();
  }
  return words;
}

// The command in "env COMMAND" or "env -S COMMAND ARG...". Anything cleverer is left to env.
std::vector<std::string> command_of_env(std::vector<std::string> words) {
  const bool splits = words.size() > 2 && words[1] == "-S";
  if (!words[0].ends_with("/env") || (!splits && words.size() != 2)) return {};
  words.erase(words.begin(), words.begin() + (splits ? 2 : 1));
  if (words[0].starts_with('-') || words[0].find('=') != std::string::npos) return {};
  for (const std::string& word : words) {
    if (word.find_first_of("\"'\\$#") != std::string::npos) return {};
  }
  return words;
}

void follow_script(Target& target, std::string_view first_line) {
  if (first_line.find('\0') != std::string_view::npos) {
    throw Failure(kExitCannotRun, printable(target.binary) + ": not an ELF program or a script");
  }
  const auto words = split_words(first_line.starts_with("#!") ? first_line.substr(2) : "");
  if (words.empty()) {
    target.bare_text = true;
    target.binary = _PATH_BSHELL;
    return;
  }
  const auto command = command_of_env(words);
  if (!target.is_script()) target.env_command = command;
  const std::string& name = command.empty() ? words[0] : command[0];
  const auto what = fmt::format("{}: its interpreter {}", printable(target.binary), printable(name));
  target.binary = command.empty() ? require_executable(name, what) : find_program(name, what);
}

// The loader, when run as a program, honours LD_PRELOAD.
bool is_loader(const ElfFile& elf) { return elf.soname.starts_with("ld-linux"); }

ElfFile read_program(const std::string& path) {
  ElfFile elf = read_elf_file(path);
  if (!elf.loadable ||
      (elf.loader.empty() && !is_loader(elf) && !(elf.soname.empty() && elf.libraries.empty()))) {
    throw Failure(kExitCannotRun, printable(path) + ": a library, object or core file, not a program");
  }
  return elf;
}

std::string subject(const Target& target) {
  return target.is_script() ? "its interpreter " + printable(target.binary) : "it";
}

}  // namespace

Target find_target(const std::string& program) {
  Target target;
  target.path = target.binary = find_program(program, program.empty() ? "''" : printable(program));
  for (int depth = 0; const auto head = read_head(target.binary); ++depth) {
    if (head->starts_with(ELFMAG)) {
      target.elf = read_program(target.binary);
      break;
    }
    if (depth == kMaxScriptDepth) {
      throw Failure(kExitCannotRun, printable(program) + ": too many levels of interpreters");
    }
    follow_script(target, head->substr(0, head->find('\n')));
  }
  target.privilege = privilege_of(target.binary);
  return target;
}

std::string preload_obstacle(const Target& target, const Architecture& ours) {
  if (target.privilege.raised) {
    return fmt::format(
        "{} {}, so the loader would ignore LD_PRELOAD; use a plain copy, started with the rights "
        "that it needs",
        subject(target), target.privilege.kind);
  }
  if (!target.elf) return "";
  const ElfFile& elf = *target.elf;
  if (elf.architecture != ours) {
    return fmt::format("{} is built for another architecture, {}; use a build for {}", subject(target),
                       elf.architecture.name(), ours.name());
  }
  if (elf.loader.empty() && !is_loader(elf)) {
    return fmt::format("{} is statically linked, so nothing reads LD_PRELOAD; {}", subject(target),
                       elf.is_go ? "run it natively, as a Go program has virtual threads already"
                                 : "use a dynamically linked build");
  }
  if (elf.loader.find("ld-musl") != std::string::npos) {
    return subject(target) + " is linked against musl; use a build for glibc";
  }
  return "";
}

std::string obstacle_for_others(const Target& target) {
  if (target.privilege.kind.empty() || target.privilege.raised) return "";
  return fmt::format("it {}, so the preload is ignored for users who gain by that", target.privilege.kind);
}

std::string native_reason(const Target& target) {
  if (!target.elf) return "";
  if (target.elf->is_go) return subject(target) + " is a Go program, which has virtual threads already";
  if (target.elf->sanitizer.empty()) return "";
  return fmt::format("{} is built with a sanitizer, {}", subject(target), target.elf->sanitizer);
}

}  // namespace coshim
