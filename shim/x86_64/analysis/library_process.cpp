// The steps that deal in processes, signals and libc's own buffers.
#include <dlfcn.h>
#include <netdb.h>
#include <sys/wait.h>

#include <cctype>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "shim/x86_64/analysis/arithmetic.h"
#include "shim/x86_64/analysis/error_numbers.h"
#include "shim/x86_64/analysis/library.h"

namespace coshim::analysis {
namespace {

constexpr int kMostArguments = 64;

bool writes_file(std::string_view command) {
  for (size_t at = 0; (at = command.find('>')) != std::string_view::npos;) {
    command.remove_prefix(std::min(command.find_first_not_of("> ", at), command.size()));
    if (!command.starts_with('&') && !command.starts_with("/dev/null")) return true;
  }
  return false;
}

std::string_view without_system_folder(std::string_view path) {
  for (const std::string_view folder : {"/bin/", "/usr/bin/"}) {
    if (path.starts_with(folder)) path.remove_prefix(folder.size());
  }
  return path;
}

// Whether the program is one of the standard tools that can change nothing.
bool only_reads(std::string_view path) {
  constexpr std::string_view kTools[] = {
      "cal",  "cat",  "cut",      "date",  "df",     "du",     "echo", "exit", "false", "free",
      "grep", "head", "hostname", "id",    "ls",     "printf", "ps",   "pwd",  "sleep", "tail",
      "test", "tr",   "true",     "uname", "uptime", "w",      "wc",   "who",  "whoami"};
  return std::ranges::count(kTools, without_system_folder(path)) != 0;
}

bool is_made_of_readers(std::string_view command) {
  constexpr size_t kNone = std::string_view::npos;
  if (command.find_first_of("`(") != kNone) return false;
  for (size_t at = 0; (at = command.find_first_not_of(" \t;|&\n", at)) != kNone;) {
    const size_t end = std::min(command.find_first_of(" \t;|&\n", at), command.size());
    const bool names_descriptor = at >= 2 && command[at - 2] == '>' && command[at - 1] == '&';
    if (!names_descriptor && !only_reads({&command[at], end - at})) return false;
    at = command.find_first_of(";|&\n", end);
  }
  return true;
}

}  // namespace

void Library::changes_process() {
  if (world_.state.phase == Phase::kServing)
    world_.report.object("the loop calls %s, which affects the whole process", function_);
}

void Library::lets_others_run() {
  world_.state.lookup_is_stale = true;
  if (world_.state.cell_at(kHasFileStatus) != nullptr) world_.state.note(kHasOldStatus);
  check_open_line();
}

void Library::check_command(const Value& command) {
  memory_.read_string(command);
  const auto texts = memory_.constant_strings(command);
  if (!is_leaving(world_.state.phase) && (!texts || std::ranges::any_of(*texts, writes_file)))
    world_.report.object("%s runs a command that may write a file", function_);
  facts_.has_command = true;
  if (!is_leaving(world_.state.phase) && (!texts || !std::ranges::all_of(*texts, is_made_of_readers)))
    world_.report.verdict.runs_unknown_programs = true;
}

void Library::check_program(const Value& path) {
  const auto is_known = [&](std::string_view name) {
    const bool is_shell = without_system_folder(name) == "sh" || without_system_folder(name) == "bash";
    return is_shell ? facts_.has_command : only_reads(name);
  };
  const auto names = memory_.constant_strings(path);
  if (!is_leaving(world_.state.phase) && (!names || !std::ranges::all_of(*names, is_known)))
    world_.report.verdict.runs_unknown_programs = true;
}

// The process has one mask, so a wait that lets a signal in can only be made in the kernel.
void Library::check_wait_mask(const Value& mask) {
  if (mask.is_zero()) return;
  const uint64_t kept = load(mask).exact().value_or(0);
  if ((world_.site.blocked_signals & ~kept) != 0 && world_.state.phase == Phase::kServing)
    world_.report.object("%s unblocks a signal while it waits", function_);
}

// Returns whether the next argument is a shell's command.
bool Library::read_argument(const Value& string, bool is_command) {
  is_command ? check_command(string) : memory_.read_string(string);
  const auto texts = memory_.constant_strings(string);
  return texts && std::ranges::count(*texts, "-c") != 0;
}

void Library::read_strings(const Value& array) {
  bool is_command = false;
  for (int64_t i = 0; i < kMostArguments; ++i) {
    const Value string = load(array + 8 * i);
    if (string.targets == 0) return;
    is_command = read_argument(string, is_command);
  }
}

bool Library::use_process(uint32_t word, const Parameters& p) {
  Findings& findings = world_.findings;
  Verdict& verdict = world_.report.verdict;
  const bool is_serving = world_.state.phase == Phase::kServing;
  const auto waits = [&] {
    findings.waits |= is_serving;
    lets_others_run();
  };
  switch (word) {
    case verb("accept"):
      sequel_.accepts = true;
      break;
    case verb("setjmp"):
      sequel_.sets_jump = true;
      set_result(Value::number(0));
      break;
    case verb("longjmp"):
      sequel_.jumps = true;
      set_result(integer(p[0]).may_be_zero() ? join(integer(p[0]), Value::number(1, 4)) : integer(p[0]));
      break;
    case verb("waits"):
      waits();
      break;
    case verb("wait_mask"):
      check_wait_mask(value_of(p[0]));
      break;
    case verb("logs"):
      logs();
      break;
    case verb("program"):
      check_program(value_of(p[0]));
      break;
    case verb("daemon"):
      verdict.calls_daemons |= is_serving;
      break;
    case verb("process"):
      changes_process();
      break;
    case verb("files"):
      if (!is_leaving(world_.state.phase))
        world_.report.object("the loop calls %s, which changes files", function_);
      break;
    case verb("hands_on"):
      findings.hands_on |= is_serving;
      if (!is_serving) world_.report.object("a child or a signal handler calls %s", function_);
      break;
    case verb("exits"):
      findings.exits = true;
      [[fallthrough]];
    case verb("ends"):
      sequel_.returns = false;
      break;
    case verb("exits_if"):
      findings.exits = true;
      sequel_.returns = integer(p[0]).may_be_zero();
      break;
    case verb("spawns"):  // It may have to wait for its turn.
      lets_others_run();
      verdict.forks |= is_serving;
      partings_.note_deed();
      if (is_serving &&
          (world_.state.cell_at(kHasReadFile) != nullptr || world_.state.cell_at(kHasUsedBackEnd) != nullptr))
        findings.clash_with_programs = "first reads a file or a back end that the program may change";
      break;
    case verb("ignores_interrupt"):  // For the whole process, and for as long as it waits for its turn.
      if (is_serving) findings.clash_with_programs = "calls system, which would ignore SIGINT while it waits";
      break;
    case verb("fork"):  // A process id is positive, like a pointer, which keeps 0 out of the parent's result.
      sequel_.forks = true;
      set_result(join(Value::pointer(kOpaque), Value::number(-1)));
      break;
    case verb("command"):
      check_command(value_of(p[0]));
      break;
    case verb("strings"):
      read_strings(value_of(p[0]));
      break;
    case verb("exec_list"):
    case verb("exec_environment"): {
      int position = 0;
      for (bool is_command = false; argument(position).targets != 0 && position < kMostArguments; ++position)
        is_command = read_argument(argument(position), is_command);
      if (word == verb("exec_environment")) read_strings(argument(position + 1));
      [[fallthrough]];
    }
    case verb("exec"):
      changes_process();
      set_result(Value::number(-1));
      break;
    case verb("wait"):
      verdict.waits_for_any_child |= is_serving && integer(p[0]).has_number();
      if ((integer(p[1]).exact().value_or(0) & WNOHANG) == 0) waits();
      break;
    case verb("kill"):
      if (!integer(p[0]).may_point_to(kOpaque)) changes_process();
      break;
    case verb("signal"): {  // Ignoring a signal again changes nothing, and nor does ignoring these two.
      const int64_t number = integer(p[0]).exact().value_or(0);
      struct sigaction now {};
      const bool is_harmless = number == SIGPIPE || number == SIGCHLD ||
                               (sigaction(number, nullptr, &now) == 0 && now.sa_handler == SIG_IGN);
      if (!is_harmless || value_of(p[1]).exact() != reinterpret_cast<intptr_t>(SIG_IGN)) changes_process();
      break;
    }
    default:
      return false;
  }
  return true;
}

uintptr_t Library::libc_function(const char* function) {
  const auto first = reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, function));
  return world_.image.is_libc(first) ? first : reinterpret_cast<uintptr_t>(dlsym(RTLD_NEXT, function));
}

// A program may still point at the result of a look-up from before the loop, which this one overwrites:
// a static structure that the function names, and a block from malloc that it keeps a pointer to.
void Library::note_lookup_buffers() {
  constexpr uintptr_t kSmallestResult = sizeof(protoent);
  Image& image = world_.image;
  const uintptr_t entry = libc_function(function_);
  const code::Module* libc = image.module_at(entry);
  const auto function = libc != nullptr ? libc->function_at(entry) : std::nullopt;
  if (!function || world_.state.phase != Phase::kServing) return;
  for (uintptr_t pc = entry; function->contains(pc); pc = program_.at(pc).next) {
    const Operand& source = program_.at(pc).operands[1];
    const uintptr_t address = source.constant;
    if (source.kind != Operand::kMemory || source.base != Operand::kNone || !image.is_libc(address) ||
        image.mapping_at(address) == nullptr || !image.mapping_at(address)->writable)
      continue;
    if (program_.at(pc).mnemonic == ZYDIS_MNEMONIC_LEA) {
      world_.findings.changed.add({address, address + kSmallestResult});
    } else if (const uintptr_t block = image.read(address, 8).value_or(0);
               image.mapping_at(block) != nullptr && image.mapping_at(block)->is_heap) {
      world_.findings.changed.add(image.object_at(block).value_or(Span{}));
    }
  }
}

// The first static or thread-local buffer that a function of libc names. Calling the function to ask would
// overwrite what the program may still hold there.
Value Library::libc_buffer(const char* function) {
  constexpr int kInstructionsSearched = 24;
  constexpr int64_t kThreadLocalReach = 1 << 20;
  uintptr_t pc = libc_function(function);
  for (int i = 0; i < kInstructionsSearched && program_.at(pc).flow == Operation::kNext;
       ++i, pc = program_.at(pc).next) {
    const Operand& source = program_.at(pc).operands[1];
    if (source.kind != Operand::kMemory || source.base != Operand::kNone ||
        !world_.image.is_libc(source.constant))
      continue;
    if (program_.at(pc).mnemonic == ZYDIS_MNEMONIC_LEA) {
      if (world_.image.mapping_at(source.constant)->writable) return Value::pointer(source.constant);
    } else if (const int64_t offset = world_.image.read(source.constant, 8).value_or(0);
               offset < 0 && offset > -kThreadLocalReach) {
      return Value::pointer(reinterpret_cast<uintptr_t>(__builtin_thread_pointer()) + offset);
    }
  }
  world_.report.object("the buffer of %s cannot be found in this libc", function);
  return Value::pointer(kOpaque);
}

void Library::tokenise(const Value& text, const Value& saved) {
  // A block from malloc that the program has not checked is not meant to be null.
  const bool is_block = text.targets != 0 && text.bases().front() >= kMadeUp;
  const Value rest =
      text.may_be_zero() && !is_block ? join(text.pointer_part(), load(saved).pointer_part()) : text;
  if (rest.targets != 0) {
    memory_.read_string(rest);
    memory_.store(rest.onwards(), Value::number(0, 1));
  }
  store(saved, join(rest.onwards(), Value::number(0)));
  set_result(join(rest.onwards(), Value::number(0)));
}

void Library::set_tm(const Value& pointer) {
  memory_.fill(pointer, Value::number(sizeof(tm)), Content::kWhole);
  store(pointer + offsetof(tm, tm_mon), Value::between(0, 11, 4).with(Value::kFromData));
  store(pointer + offsetof(tm, tm_wday), Value::between(0, 6, 4).with(Value::kFromData));
  store(pointer + offsetof(tm, tm_zone), Value::opaque());
}

bool Library::use_libc_buffer(uint32_t word, const Parameters& p) {
  const auto text_in = [&](const char* function, int64_t size) {
    set_result(libc_buffer(function));
    memory_.fill(sequel_.result, Value::number(size), Content::kText);
  };
  switch (word) {
    case verb("libc_address"):
      text_in("inet_ntoa", sizeof "255.255.255.255");
      break;
    case verb("libc_date"):
      text_in("asctime", sizeof "Wed Jun 30 21:49:08 -2147481748\n");
      break;
    case verb("libc_tm"):
      set_result(libc_buffer("gmtime"));
      set_tm(sequel_.result);
      break;
    case verb("set_tm"):
      set_tm(value_of(p[0]));
      break;
    case verb("strtok"):
      tokenise(value_of(p[0]), p[1].kind == Parameter::kAbsent ? libc_buffer("strtok") : value_of(p[1]));
      break;
    case verb("message_text"):  // A translation may be the argument itself.
      set_result(join(argument(0).resized(8).pointer_part(), Value::pointer(kOpaque)));
      if (std::exchange(world_.sees_old_error, false)) set_result(Value::pointer(kOldErrorText));
      break;
    case verb("number"):
      value_of(p[0]);
      break;
    case verb("error_location"):
      set_result(Value::pointer(address_of(p[0].number == 0 ? kErrno : kHostErrno)));
      break;
    case verb("lookup"):  // These buffers come from malloc and move, so they cannot be swapped.
      world_.report.verdict.calls_daemons = true;
      world_.state.lookup_is_stale = false;
      set_result(join(Value::pointer(kLookupResult), Value::number(0)).with(Value::kIsLookup));
      facts_.may_find_nothing = true;
      note_lookup_buffers();
      break;
    case verb("ctype"): {
      const void* table = p[0].number == 0   ? static_cast<void*>(__ctype_b_loc())
                          : p[0].number == 1 ? __ctype_tolower_loc()
                                             : __ctype_toupper_loc();
      set_result(Value::of(reinterpret_cast<uintptr_t>(table)));
      break;
    }
    case verb("getenv"): {
      const auto names = memory_.constant_strings(value_of(p[0]));
      if (!names) memory_.read_string(value_of(p[0]));
      const char* text = names && names->size() == 1 ? getenv(names->front().begin()) : nullptr;
      set_result(join(Value::of(reinterpret_cast<uintptr_t>(text)), Value::opaque()));
      break;
    }
    default:
      return false;
  }
  return true;
}

}  // namespace coshim::analysis
