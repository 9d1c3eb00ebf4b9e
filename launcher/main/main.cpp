// main.cpp: the command line. CLI11 is slow to compile, so only this file includes it: a command is a
// row of kCommands, whose function declares its arguments and calls plain code in another file.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <climits>
#include <span>

#include "launcher/advice/commands.h"
#include "launcher/failure.h"
#include "launcher/inspect/commands.h"
#include "launcher/run.h"
#include "launcher/words.h"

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

void add_settings(CLI::App& app) {
  for (const Option& option : kOptions) {
    CLI::Option* flag = option.is_switch() ? app.add_flag(fmt::format("--{0},!--no-{0}", option.flag))
                                           : app.add_option(fmt::format("--{}", option.flag));
    flag->take_last()->each([&option](const std::string& value) { export_flag(option, value); });
  }
}

int run_command(CLI::App& app, Arguments arguments) {
  add_settings(app);
  const Arguments command = parse_with_program(app, arguments);
  run({command.begin(), command.end()});
}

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

pid_t parse_pid(const std::string& word) { return parse_number<pid_t>(word, "PID", 1, INT_MAX); }

bool is_number(const std::string& word) {
  return !word.empty() && word.find_first_not_of("0123456789 ") == std::string::npos;
}

int check_command(CLI::App& app, Arguments arguments) {
  bool json = false;
  std::string seconds = "3";
  app.add_flag("--json", json);
  app.add_option("--seconds", seconds);
  const Arguments operands = parse_with_program(app, arguments);
  if (!is_number(operands[0])) return advice::check_program(operands[0], json);
  // Options may follow a pid.
  app.prefix_command(false);
  parse(app, operands.subspan(1));
  advice::check_process(parse_pid(operands[0]), parse_number(seconds, "--seconds", 0.1, 3600.0), json);
  return 0;
}

int compare_command(CLI::App& app, Arguments arguments) {
  advice::Trial trial;
  bool json = false;
  std::string rounds;
  add_settings(app);
  app.add_flag("--json", json);
  app.add_option("--count", trial.count);
  app.add_option("--rounds", rounds);
  app.add_option("--load", trial.load)->required();
  const Arguments server = parse_with_program(app, arguments);
  trial.server = {server.begin(), server.end()};
  if (!rounds.empty()) trial.rounds = parse_number(rounds, "--rounds", 2, 1000);
  advice::compare(trial, json);
  return 0;
}

using inspect::Format;

// The options of the inspecting commands, each of which takes some.
class Inspection {
 public:
  Inspection(CLI::App& app, std::initializer_list<std::string_view> wanted) : app_(app) {
    const auto wants = [&](std::string_view flag) { return std::ranges::count(wanted, flag) != 0; };
    CLI::Option* first_format = nullptr;
    for (const auto& [flag, format] :
         {std::pair{"--json", Format::kJson}, std::pair{"--folded", Format::kFolded},
          std::pair{"--prometheus", Format::kPrometheus}}) {
      if (!wants(flag)) continue;
      CLI::Option* option = app.add_flag_callback(flag, [this, chosen = format] { request.format = chosen; });
      first_format = first_format ? option->excludes(first_format) : option;
    }
    if (wants("--tree")) app.add_flag("--tree", request.is_tree);
    if (wants("--sort")) app.add_option("--sort")->each([this](const std::string& word) { set_order(word); });
  }

  // Call it when any other options have been declared.
  std::string parse_operand(Arguments arguments) {
    std::string operand;
    app_.add_option("PID", operand)->required();
    // CLI11's own complaint about "top -n 1 PID" would list the pid first.
    app_.allow_extras();
    parse(app_, arguments);
    std::vector<std::string> extras = app_.remaining();
    std::erase(extras, "--");
    std::ranges::for_each(extras, refuse_option);
    if (!extras.empty())
      throw CLI::ParseError("one PID is expected, and there is also " + extras[0], kExitFailed);
    return operand;
  }

  const inspect::Request& parse_with_pid(Arguments arguments) {
    request.pid = parse_pid(parse_operand(arguments));
    return request;
  }

  inspect::Request request;

 private:
  void set_order(const std::string& word) {
    request.order = CLI::detail::to_lower(CLI::detail::trim_copy(word));
    if (std::ranges::count(inspect::kOrders, request.order) == 0)
      throw CLI::ValidationError(
          fmt::format("'{}' is not one of {}", word, CLI::detail::join(inspect::kOrders, ", ")));
  }

  CLI::App& app_;
};

int list_command(CLI::App& app, Arguments arguments) {
  Inspection inspection(app, {"--json", "--prometheus"});
  parse(app, arguments);
  inspect::list(inspection.request.format);
  return 0;
}

int ps_command(CLI::App& app, Arguments arguments) {
  inspect::ps(Inspection(app, {"--json", "--tree", "--sort"}).parse_with_pid(arguments));
  return 0;
}

int stacks_command(CLI::App& app, Arguments arguments) {
  Inspection inspection(app, {"--json", "--folded"});
  const std::string operand = inspection.parse_operand(arguments);
  if (is_number(operand)) inspection.request.pid = parse_pid(operand);
  inspection.request.core_path = operand;
  inspect::stacks(inspection.request);
  return 0;
}

int stats_command(CLI::App& app, Arguments arguments) {
  inspect::stats(Inspection(app, {"--json", "--prometheus", "--tree"}).parse_with_pid(arguments));
  return 0;
}

int top_command(CLI::App& app, Arguments arguments) {
  std::string interval = "1", count;
  app.add_option("--interval", interval);
  const CLI::Option* has_count = app.add_option("--count", count);
  const inspect::Request request = Inspection(app, {"--tree", "--sort"}).parse_with_pid(arguments);
  inspect::top(request, parse_number(interval, "--interval, in seconds,", 0.01, 86400.0),
               *has_count ? parse_number(count, "--count", 1, INT_MAX) : 0);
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
    {"check", "check [--json] [--seconds=N] PID | PROGRAM [ARG]...",
     "Say what to expect, by watching a native server or by reading a program", check_command},
    {"compare",
     "compare [--json] [--count=REGEX] [--rounds=N] --load=COMMAND [OPTION]... [--] PROGRAM [ARG]...",
     "Run PROGRAM under a load, natively and under coshim, and say which does better", compare_command},
    {"list", "list [--json | --prometheus]", "List the processes that run under coshim", list_command},
    {"ps", "ps [--json] [--tree] [--sort=COLUMN] PID", "List a process's coroutines, and what each waits for",
     ps_command},
    {"stacks", "stacks [--json | --folded] PID | CORE", "Print their backtraces, with identical ones grouped",
     stacks_command},
    {"stats", "stats [--json | --prometheus] [--tree] PID",
     "Say whether coshim is of use to it, and print its counters", stats_command},
    {"top", "top [--tree] [--sort=COLUMN] [--interval=SECONDS] [--count=N] PID",
     "Show its busiest coroutines and its counters live", top_command},
};

void print_help() {
  for (const Command& command : kCommands) {
    fmt::print("{:>6} coshim {}\n", &command == kCommands ? "Usage:" : "or:", command.usage);
  }
  fmt::print("\nVirtual threads for unmodified Linux programs.\n\nCommands:\n");
  for (const Command& command : kCommands) fmt::print("  {:<9}{}\n", command.name, command.summary);
  fmt::print("\nOptions of run and compare, and the variables that they override:\n");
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
    coshim::flush_output();
    return status;
  } catch (const std::exception& error) {
    fprintf(stderr, "coshim: %s\n", error.what());
    const auto* failure = dynamic_cast<const coshim::Failure*>(&error);
    return failure != nullptr ? failure->status() : coshim::kExitFailed;
  }
}
