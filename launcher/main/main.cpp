// main.cpp: the command line. CLI11 is slow to compile, so only this file includes it: a command is a
// row of kCommands, whose function declares its arguments and calls plain code in another file.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <span>

#include "launcher/check.h"
#include "launcher/failure.h"
#include "launcher/inspect/commands.h"
#include "launcher/run.h"

namespace coshim {
namespace {

using Arguments = std::span<char*>;

void parse(CLI::App& app, Arguments arguments) {
  std::vector<std::string> reversed(arguments.rbegin(), arguments.rend());
  for (std::string& word : reversed) {
    // Given an empty "--flag=", CLI11 would take the next word for its value.
    if (word.starts_with("--") && word.find('=') == word.size() - 1) word += ' ';
  }
  app.parse(reversed);
}

void refuse_option(const std::string& word) {
  if (word.starts_with('-')) throw CLI::ParseError("unknown option " + word, kExitFailed);
}

// Reads options up to the first operand, and returns it with all that follows.
Arguments parse_with_program(CLI::App& app, Arguments arguments) {
  app.prefix_command();
  parse(app, arguments);
  const std::vector<std::string> rest = app.remaining();
  const bool marked = !rest.empty() && rest[0] == "--";
  if (rest.size() == (marked ? 1 : 0)) throw CLI::RequiredError("PROGRAM");
  if (!marked) refuse_option(rest[0]);
  return arguments.last(rest.size() - (marked ? 1 : 0));
}

int run_command(CLI::App& app, Arguments arguments) {
  for (const Option& option : kOptions) {
    CLI::Option* flag = option.is_switch() ? app.add_flag(fmt::format("--{0},!--no-{0}", option.flag))
                                           : app.add_option(fmt::format("--{}", option.flag));
    flag->take_last()->each([&option](const std::string& value) { export_flag(option, value); });
  }
  const Arguments command = parse_with_program(app, arguments);
  run({command.begin(), command.end()});
}

int check_command(CLI::App& app, Arguments arguments) { return check(parse_with_program(app, arguments)[0]); }

// Not CLI11's conversion, which would read "010" as octal.
template <class Number>
Number parse_number(const std::string& text, const char* name, Number least, Number most) {
  const std::string word = CLI::detail::trim_copy(text);
  Number value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error == std::errc{} && *end == '\0' && value >= least && value <= most) return value;
  throw CLI::ValidationError(
      fmt::format("{} must be a number from {} to {}, not '{}'", name, least, most, text));
}

// Call it when the command's options have been declared.
pid_t parse_with_pid(CLI::App& app, Arguments arguments) {
  std::string pid;
  app.add_option("PID", pid)->required();
  // CLI11's own complaint about "top -n 1 PID" would list the pid first.
  app.allow_extras();
  parse(app, arguments);
  std::vector<std::string> extras = app.remaining();
  std::erase(extras, "--");
  std::ranges::for_each(extras, refuse_option);
  if (!extras.empty())
    throw CLI::ParseError("one PID is expected, and there is also " + extras[0], kExitFailed);
  return parse_number<pid_t>(pid, "PID", 1, std::numeric_limits<pid_t>::max());
}

using inspect::Format;

// A command that prints text or JSON, or else the format `kExtra`.
template <void (*kPrint)(pid_t, Format), Format kExtra = Format::kText>
int report_command(CLI::App& app, Arguments arguments) {
  bool json = false, extra = false;
  CLI::Option* json_flag = app.add_flag("--json", json);
  if (kExtra != Format::kText)
    app.add_flag(kExtra == Format::kFolded ? "--folded" : "--prometheus", extra)->excludes(json_flag);
  const pid_t pid = parse_with_pid(app, arguments);
  kPrint(pid, json ? Format::kJson : extra ? kExtra : Format::kText);
  return 0;
}

int top_command(CLI::App& app, Arguments arguments) {
  std::string interval = "1", count = "0";
  app.add_option("--interval", interval);
  app.add_option("--count", count);
  const pid_t pid = parse_with_pid(app, arguments);
  inspect::top(pid, parse_number(interval, "--interval, in seconds,", 0.01, 86400.0),
               parse_number(count, "--count", 0, std::numeric_limits<int>::max()));
  return 0;
}

struct Command {
  std::string_view name;
  std::string_view usage;
  std::string_view summary;
  int (*main)(CLI::App& app, Arguments arguments);
};

// The first is the default.
constexpr Command kCommands[] = {
    {"run", "[run] [OPTION]... [--] PROGRAM [ARG]...",
     "Become PROGRAM, with its threads or connections as coroutines", run_command},
    {"check", "check PROGRAM [ARG]...", "Say what coshim would do with PROGRAM, without running it",
     check_command},
    {"ps", "ps [--json] PID", "List a process's coroutines, and what each waits for",
     report_command<inspect::ps>},
    {"stacks", "stacks [--json | --folded] PID", "Print their backtraces, with identical ones grouped",
     report_command<inspect::stacks, Format::kFolded>},
    {"stats", "stats [--json | --prometheus] PID", "Print its mode and counters",
     report_command<inspect::stats, Format::kPrometheus>},
    {"top", "top [--interval=SECONDS] [--count=N] PID", "Show its counters live, as rates", top_command},
};

void print_help() {
  for (const Command& command : kCommands) {
    fmt::print("{:>6} coshim {}\n", &command == kCommands ? "Usage:" : "or:", command.usage);
  }
  fmt::print("\nVirtual threads for unmodified Linux programs.\n\nCommands:\n");
  for (const Command& command : kCommands) fmt::print("  {:<8}{}\n", command.name, command.summary);
  fmt::print("\nOptions of run, and the variables that they override:\n");
  for (const Option& option : kOptions) {
    const std::string flag = option.is_switch() ? fmt::format("--{0}, --no-{0}", option.flag)
                                                : fmt::format("--{}={}", option.flag, option.value_name);
    fmt::print("  {:<28}{}\n      {}\n", flag, option.variable, option.help);
  }
  fmt::print(
      "\n  -h, --help                  Print this text\n"
      "  --version                   Print the version\n\n"
      "The exit status is PROGRAM's own, or {} if coshim fails or cannot be preloaded,\n"
      "{} if PROGRAM cannot be run, and {} if it is not found. See coshim(1).\n",
      kExitFailed, kExitCannotRun, kExitNotFound);
}

// Not CLI11's subcommands, which would also claim the "ps" in "coshim -- ps".
int dispatch(Arguments arguments) {
  const Command* chosen = kCommands;
  const auto* named = std::ranges::find(kCommands, arguments.empty() ? "" : arguments[0], &Command::name);
  if (named != std::end(kCommands)) {
    chosen = named;
    arguments = arguments.subspan(1);
  }
  CLI::App app;
  app.set_version_flag("--version", COSHIM_VERSION);
  try {
    return chosen->main(app, arguments);
  } catch (const CLI::CallForHelp&) {
    print_help();
  } catch (const CLI::CallForVersion&) {
    fmt::print("coshim {}\n", COSHIM_VERSION);
  } catch (const CLI::ParseError& error) {
    throw Failure(kExitFailed, fmt::format("{}\nUsage: coshim {}\nTry 'coshim --help' for more.",
                                           printable(error.what()), chosen->usage));
  } catch (const NotInPath& failure) {
    if (named != std::end(kCommands)) throw;
    std::string names;
    for (const Command& command : kCommands) names += fmt::format(" {}", command.name);
    throw Failure(
        failure.status(),
        fmt::format("{}\nA command comes first, before any option, and is one of:{}", failure.what(), names));
  }
  return 0;
}

}  // namespace
}  // namespace coshim

int main(int argc, char** argv) {
  try {
    const int status = coshim::dispatch({argv + 1, argv + argc});
    if (fflush(stdout) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    return status;
  } catch (const std::exception& error) {
    fprintf(stderr, "coshim: %s\n", error.what());
    const auto* failure = dynamic_cast<const coshim::Failure*>(&error);
    return failure != nullptr ? failure->status() : coshim::kExitFailed;
  }
}
