// Allocation, time, addresses, exceptions and the ways to end.
#include <arpa/inet.h>
#include <netdb.h>

#include <clocale>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "shim/analysis/libc/library.h"

namespace coshim::analysis {
namespace {

constexpr Wide kLongestMessage = 255;

Value allocate(Library& c) {
  c.wait();  // for memory, if it is short
  c.may_fail(0);
  return c.memory.allocate();
}

Value allocate_zeros(Library& c) {
  const Value block = allocate(c);
  c.memory.write(block, kRegionSize / 4, Content::kZeros);
  return block;
}

Value allocate_or_throw(Library& c) {
  c.sequel.throws = true;
  return c.memory.allocate();
}

Value release(Library& c) {
  const Value block = c.word(0);
  c.require_own_block(block);
  if (block.is_constant() && block.constant >= kFirstBlock)
    c.world.state.forget(region_around(static_cast<uintptr_t>(block.constant)));
  return 0;
}

Value pause(Library& c) {
  c.world.findings.sleeps = true;
  c.wait();
  return 0;
}

Value sleep_precisely(Library& c) {
  c.memory.read(c.word(0), sizeof(timespec));
  c.may_instead([&] {
    c.memory.write(c.word(1), sizeof(timespec));
    return c.fail();
  });
  return pause(c);
}

Value read_clock(Library& c, int position, size_t size) {
  c.look_outside();
  c.world.findings.reads_clock |= c.world.state.phase < Phase::kAlone;
  c.memory.write(c.word(position), size);
  return 0;
}

Value time_of_day(Library& c) {
  c.memory.write(c.word(1), 8);
  return read_clock(c, 0, sizeof(timeval));
}

Value split_time(Library& c, const Value& result) {
  c.memory.read(c.pointer(0), sizeof(time_t));
  c.may_fail(0);
  c.memory.write(result, sizeof(tm));
  c.memory.store(result + offsetof(tm, tm_mon), c.facts.between(0, 11).truncated(4));
  c.memory.store(result + offsetof(tm, tm_wday), c.facts.between(0, 6).truncated(4));
  return result;
}

Value time_as_text(Library& c) {
  split_time(c, c.libc_buffer("gmtime", sizeof(tm)));
  constexpr size_t kSize = sizeof "Wed Jun 30 21:49:08 -2147481748\n";
  const Value text = c.libc_buffer("asctime", kSize);
  c.memory.write_string(text, c.facts.between(0, kSize - 1));
  return text;
}

// A string of at most `longest` bytes, which fails only for want of room. Gives its length.
template <typename Function>
Value write_text(Library& c, const Value& buffer, const Value& size, Wide longest, Function failure) {
  if (longest >= c.facts.lowest(size)) {
    c.may_instead([&] {
      c.memory.may_write(buffer, size);
      return failure();
    });
  }
  const Value length = c.up_to(size - 1);
  c.assume_at_most(length, longest);
  c.memory.write_string(buffer, length);
  return length;
}

// In the C locale, for a time that libc has split.
Wide longest_date(std::string_view format) {
  Wide length = 0;
  for (size_t i = 0; i < format.size(); ++i) {
    const char letter = format[i] == '%' && ++i < format.size() ? format[i] : '%';
    const auto is_among = [&](std::string_view letters) { return letters.find(letter) != letters.npos; };
    length += letter == '%'          ? 1
              : is_among("deHImMSy") ? 2
              : is_among("abj")      ? 3
              : is_among("ABDRTYz")  ? 11
              : letter == 'F'        ? 17
                                     : kLongestString;
  }
  return length;
}

Value format_time(Library& c) {
  const Value size = c.word(1);
  const auto formats = c.memory.constant_strings(c.word(2));
  c.memory.read(c.pointer(3), sizeof(tm));
  const Interval month = c.facts.rough(c.memory.load(c.word(3) + offsetof(tm, tm_mon), 4));
  const bool is_known = formats && formats->size() == 1 && month.lo == 0 && month.hi == 11 &&
                        strcmp(setlocale(LC_TIME, nullptr), "C") == 0;
  const Wide longest = is_known ? longest_date(formats->front()) : kLongestString;
  return write_text(c, c.word(0), size, longest, [] { return Value(0); });
}

void write_digits(Library& c, const Value& family, const Value& buffer, const Value& size,
                  const Value& failure) {
  if (!family.is(AF_INET) && !family.is(AF_INET6)) c.may_fail(failure);
  const Wide longest = family.is(AF_INET) ? INET_ADDRSTRLEN - 1 : INET6_ADDRSTRLEN + 16;  // With a scope.
  write_text(c, buffer, size, longest, [&] { return c.fail(failure); });
}

Value address_as_text(Library& c) {
  c.memory.read(c.word(1), c.integer(0).is(AF_INET) ? sizeof(in_addr) : sizeof(in6_addr));
  write_digits(c, c.integer(0), c.word(2), c.integer(3), 0);
  return c.word(2);
}

Value address_in_libc(Library& c) {
  const Value text = c.libc_buffer("inet_ntoa", INET_ADDRSTRLEN);
  c.memory.write_string(text, c.facts.between(7, INET_ADDRSTRLEN - 1));
  return text;
}

Value name_address(Library& c) {
  const Value flags = c.integer(6);
  const int needed = (c.word(2).is(0) ? 0 : NI_NUMERICHOST) | (c.word(4).is(0) ? 0 : NI_NUMERICSERV);
  if (!flags.is_constant() || (flags.constant & (needed | NI_NAMEREQD)) != needed)
    c.refuse_if_serving("looks up a name");
  const Value family = c.memory.use(c.memory.load(c.word(0), sizeof(sa_family_t)));
  const Wide size = family.is(AF_INET) ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
  c.memory.read(c.word(0), size);
  if (c.facts.lowest(c.integer(1)) < size) c.may_return(EAI_FAMILY);
  if (!c.word(2).is(0)) write_digits(c, family, c.word(2), c.integer(3), EAI_OVERFLOW);
  if (c.word(4).is(0)) return 0;
  if (c.facts.lowest(c.integer(5)) < Wide{sizeof "65535"}) c.may_return(EAI_OVERFLOW);
  c.memory.write_string(c.word(4), c.facts.between(1, 5));
  return 0;
}

// The text for an unknown number lies in a buffer that the next such call frees.
Value describe_error(Library& c) {
  if (!includes({{0, kLastErrno}}, c.facts.possible(c.integer(0))))
    c.refuse_if_serving("may be given an unknown number");
  return c.new_string(kLongestMessage);
}

Value get_variable(Library& c) {
  const auto names = c.memory.constant_strings(c.word(0));
  if (names && names->size() == 1) return reinterpret_cast<uintptr_t>(getenv(names->front().begin()));
  c.world.report.refuse("getenv is given a name that is not a constant");
  return c.facts.anything();
}

Value end_process(Library& c) {
  c.leave_loop(c.integer(0));
  c.world.findings.exits = true;
  return c.never_returns();
}

Value throw_exception(Library& c) {
  c.sequel.throws = true;
  return c.never_returns();
}

// Only libstdc++'s own exceptions are followed. The object of any other is written, which is refused.
Value throw_object(Library& c) {
  if (c.word(2).is(0))
    c.world.report.refuse("the loop throws an exception that is not the standard library's");
  return throw_exception(c);
}

// For signal handlers, and the way out once the listener is closed.
Value clean_up(Library& c) {
  c.refuse_if_serving("changes what other connections can see");
  return c.facts.anything();
}

Value start_thread(Library& c) {
  c.world.findings.hands_on = true;
  return clean_up(c);
}

Value set_signal(Library& c) {
  if (c.world.state.phase != Phase::kSignalHandler || c.word(1).constant > 1)
    c.world.report.refuse("the loop changes what a signal does");
  return c.facts.anything();
}

Value reap_child(Library& c) {
  c.memory.may_write(c.word(1), sizeof(int));
  return clean_up(c);
}

constexpr Model kModels[] = {
    {"malloc", "w", allocate},
    {"calloc", "ww", allocate_zeros},
    {"_Znwm _Znam", "w", allocate_or_throw},
    {"free _ZdlPv _ZdlPvm _ZdaPv _ZdaPvm", "", release},
    {"sleep", "", [](Library& c) { return pause(c), c.up_to(c.machine.argument(0, 4, Sign::kUnsigned)); }},
    {"usleep", "i", [](Library& c) { return c.may_fail(), pause(c); }},
    {"nanosleep", "", sleep_precisely},
    {"time", "", [](Library& c) { return read_clock(c, 0, sizeof(time_t)), c.facts.anything(); }},
    {"gettimeofday", "", time_of_day},
    {"clock_gettime", "i", [](Library& c) { return read_clock(c, 1, sizeof(timespec)); }},
    {"localtime gmtime", "", [](Library& c) { return split_time(c, c.libc_buffer("gmtime", sizeof(tm))); }},
    {"localtime_r gmtime_r", "", [](Library& c) { return split_time(c, c.word(1)); }},
    {"ctime", "", time_as_text},
    {"strftime", "--z", format_time},
    {"inet_ntoa", "i", address_in_libc},
    {"inet_ntop", "", address_as_text},
    {"getnameinfo", "", name_address},
    {"strerror", "", describe_error},
    {"getenv", "", get_variable},
    {"__errno_location", "", [](Library&) { return Value(kErrno); }},
    {"getpid getppid getuid geteuid getgid", "", [](Library& c) { return c.facts.between(0, INT32_MAX); }},
    {"exit _exit _Exit", "", end_process},
    {"abort __stack_chk_fail __assert_fail __cxa_call_terminate _ZSt9terminatev", "",
     [](Library& c) { return c.never_returns(); }},
    {"pthread_create thrd_create _ZNSt6thread15_M_start_thread*", "", start_thread},
    {"signal __sysv_signal", "", set_signal},
    {"unlink remove", "z", clean_up},
    {"waitpid", "", reap_child},

    {"__cxa_allocate_exception __cxa_begin_catch __cxa_get_exception_ptr", "",
     [](Library&) { return Value(kException); }},
    {"_ZNSt13runtime_errorC1EPKc _ZNSt11logic_errorC1EPKc _ZNSt16invalid_argumentC1EPKc "
     "_ZNSt12out_of_rangeC1EPKc",
     "-z", [](Library& c) { return c.sequel.throws = true, Value(0); }},
    {"_ZNKSt9exception4whatEv", "", [](Library& c) { return c.new_string(kLongestString - 1); }},
    {"__cxa_free_exception __cxa_end_catch", "", gives_zero},
    {"__cxa_throw", "", throw_object},
    {"__cxa_rethrow _Unwind_Resume _ZSt17__throw_bad_alloc* _ZSt19__throw_logic_error* "
     "_ZSt20__throw_length_error* _ZSt20__throw_out_of_range* _ZSt24__throw_invalid_argument* "
     "_ZSt28__throw_bad_array_new_length*",
     "", throw_exception},
};

}  // namespace

std::span<const Model> process_models() { return kModels; }

}  // namespace coshim::analysis
