#include "launcher/run.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "launcher/failure.h"
#include "launcher/preload.h"
#include "launcher/target.h"
#include "shim/settings/settings.h"

namespace coshim {
namespace {

[[noreturn]] void refuse_value(const std::string& name, const std::string& value, const char* allowed) {
  throw Failure(kExitFailed, fmt::format("bad value '{}' for {}: expected {}", value, name, allowed));
}

// The file is written later, which is too late to learn of a typing mistake.
void require_writable(const char* pattern, const char* contents) {
  char expanded[PATH_MAX];
  expand_stats_path(pattern, getpid(), expanded);
  const std::filesystem::path file = expanded;
  std::error_code ignored;
  const auto refuse = [&](const char* why) {
    throw Failure(kExitFailed, fmt::format("cannot write {} to {}: {}", contents, printable(expanded), why));
  };
  if (is_directory(file, ignored)) refuse("it is a folder");
  if (!is_directory(file.parent_path(), ignored)) refuse("its folder does not exist");
  const std::filesystem::path written = exists(file, ignored) ? file : file.parent_path();
  if (faccessat(AT_FDCWD, written.c_str(), W_OK, AT_EACCESS) != 0) refuse(strerror(errno));
}

Settings checked_settings() {
  Settings settings;
  // The handler does not throw, as its caller is built without exceptions.
  static struct {
    std::string variable, value;
    const char* allowed;
  } bad;
  read_settings(settings, [](const char* variable, const char* value, const char* allowed) {
    bad = {variable, value, allowed};
  });
  if (bad.allowed != nullptr) refuse_value(bad.variable, bad.value, bad.allowed);

  if (settings.stats[0] != '\0') {
    require_writable(settings.stats, "stats");
    setenv("COSHIM_STATS", settings.stats, 1);  // absolute now, for programs started from another folder
  }
  if (settings.log[0] == '/') {
    require_writable(settings.log, "messages");
    setenv("COSHIM_LOG", settings.log, 1);
  }
  return settings;
}

void require_no_obstacle(const Target& target, const Library& library) {
  if (const std::string obstacle = preload_obstacle(target, library.architecture); !obstacle.empty()) {
    throw Failure(kExitFailed, fmt::format("cannot shim {}: {}", printable(target.path), obstacle));
  }
}

[[noreturn]] void execute(const std::string& path, std::vector<std::string>& command, const Target& target) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  (target.bare_text ? execvp : execv)(path.c_str(), argv.data());

  const int error = errno;
  std::string what = printable(path);
  if (error == ENOENT && target.elf) what += ": its loader " + printable(target.elf->loader);
  throw cannot_run(what, error);
}

}  // namespace

void export_flag(const Option& option, const std::string& value) {
  Settings scratch;
  if (!parse_option(option.id, value.c_str(), scratch)) {
    refuse_value(fmt::format("--{}", option.flag), printable(value), option.allowed);
  }
  setenv(option.variable, value.c_str(), 1);
}

void require_shimmable(const std::string& program) {
  checked_settings();
  require_no_obstacle(find_target(program), find_library());
}

void run(std::vector<std::string> command) {
  const Settings settings = checked_settings();
  const Target target = find_target(command[0]);
  const Library library = find_library();
  require_no_obstacle(target, library);

  // AddressSanitizer aborts if any library is loaded ahead of it, so sanitizers get no preload at all.
  if (target.elf && !target.elf->sanitizer.empty()) {
    fmt::print(stderr, "coshim: {} runs natively: {}\n", printable(target.path), native_reason(target));
    execute(target.path, command, target);
  }

  add_to_ld_preload(library);
  if (settings.verbose) fmt::print(stderr, "coshim: LD_PRELOAD={}\n", printable(getenv("LD_PRELOAD")));
  if (settings.children || target.env_command.empty()) execute(target.path, command, target);

  // env would be the only program shimmed, so do its job here.
  command[0] = target.path;
  command.insert(command.begin(), target.env_command.begin(), target.env_command.end());
  execute(find_target(command[0]).path, command, target);
}

}  // namespace coshim
