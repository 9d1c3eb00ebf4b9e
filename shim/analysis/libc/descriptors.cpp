// Calls on descriptors and paths.
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "shim/analysis/libc/library.h"

namespace coshim::analysis {
namespace {

unsigned first(Library& c) { return c.descriptor(c.integer(0)); }

Value control(Library& c) {
  c.control(first(c));
  return 0;
}

Value read_bytes(Library& c) {
  const Value buffer = c.word(1);
  const Value size = c.word(2);
  c.input(first(c));
  const Value count = c.up_to(size);
  c.memory.write(buffer, count);
  return count;
}

Value receive(Library& c) {
  const Value flags = c.integer(c.is_fortified() ? 4 : 3);
  if (!flags.is_constant() || (flags.constant & ~(MSG_PEEK | MSG_WAITALL | MSG_DONTWAIT | MSG_NOSIGNAL)) != 0)
    c.world.report.refuse("recv is given unusual flags");
  return read_bytes(c);
}

Value write_bytes(Library& c) {
  const unsigned targets = first(c);
  const Value size = c.word(2);
  Text text = c.text_at(c.word(1), size);
  text.has_own_words = false;
  c.output(targets, text);
  return c.up_to(size, c.facts.lowest(size) > 0);
}

Value write_vectors(Library& c) {
  constexpr Wide kMostVectors = 16;
  const Value count = c.integer(2);
  if (!count.is_constant() || count.constant > kMostVectors)
    c.world.report.refuse("writev is given a count that cannot be traced");
  for (Wide i = 0; i < std::min(count.constant, kMostVectors); ++i) {
    const Value entry = c.word(1) + i * sizeof(iovec);
    c.memory.read(c.load_word(entry), c.load_word(entry + offsetof(iovec, iov_len)));
  }
  c.output(first(c), {});
  return c.facts.between(0, INT32_MAX);
}

Value send_file(Library& c) {
  const Value offset = c.word(2);
  c.control(c.descriptor(c.integer(1)));
  c.output(first(c), {});
  c.memory.read(offset, 8);
  c.memory.may_write(offset, 8);
  return c.up_to(c.word(3));
}

Value close_descriptor(Library& c) {
  first(c) == kListener ? c.leave_loop() : c.control(first(c));
  if ((first(c) & kClient) != 0) c.wait();
  return 0;
}

Value open_file(Library& c) {
  const Value flags = c.integer(1);
  if (!flags.is_constant() || (flags.constant & (O_ACCMODE | O_CREAT | O_TRUNC)) != O_RDONLY)
    c.refuse_if_serving("may write to a file");
  c.check_readable_file(c.word(0));
  c.may_fail();
  return c.new_handle(Handle::kFile);
}

Value duplicate(Library& c) {
  const unsigned targets = first(c);
  c.control(targets);
  return c.new_handle((targets & kClient) != 0 ? Handle::kClient : Handle::kFile);
}

// A descriptor that is open can always be described.
Value describe_descriptor(Library& c) {
  if (const unsigned targets = first(c); (targets & ~(kClient | kFile)) != 0) c.control(targets);
  c.memory.write(c.word(1), sizeof(struct stat));
  return 0;
}

Value describe_path(Library& c) {
  c.look_outside();
  c.may_fail();
  c.memory.write(c.word(1), sizeof(struct stat));
  return 0;
}

Value get_address(Library& c) {
  const Value room = c.facts.view(c.memory.use(c.memory.load(c.word(2), 4)), Sign::kUnsigned);
  c.control(first(c));
  const Wide known = c.world.peer_size;
  c.memory.may_write(c.word(1), room);
  c.memory.write(c.word(1), std::min(known, c.facts.lowest(room)));
  c.memory.store(c.word(2), (known != 0 ? known : c.facts.between(0, sizeof(sockaddr_storage))).truncated(4));
  return 0;
}

Value set_flags(Library& c) {
  const Value command = c.integer(1);
  if (command.is(F_SETFD) || command.is(F_SETFL)) {
    c.integer(2);
  } else if (!command.is(F_GETFD) && !command.is(F_GETFL)) {
    c.world.report.refuse("fcntl does more than get or set flags");
  }
  c.control(first(c));
  return c.facts.between(0, INT32_MAX);
}

Value poll_descriptors(Library& c) {
  const Value count = c.word(1);
  const Value entry = c.word(0);
  // With a timeout it can be a pause, whatever it asks for.
  c.world.findings.sleeps |= count.is(0) || c.facts.highest(c.integer(2)) > 0;
  const unsigned targets =
      count.is(0) ? unsigned{kClient}
                  : c.descriptor(c.facts.view(c.memory.use(c.memory.load(entry, 4)), Sign::kSigned));
  c.world.findings.hands_on |= (targets & kListener) != 0;
  c.world.findings.sleeps |= targets == kInvalid && c.world.state.phase == Phase::kServing;
  if (!count.is(0) && !count.is(1)) c.refuse_if_serving("waits for several descriptors");
  c.memory.read(entry + offsetof(pollfd, events), count * 2);
  c.memory.write(entry + offsetof(pollfd, revents), count * 2);
  c.wait();
  c.control(targets | kFile);
  return c.up_to(count);
}

// A handler's own descriptors are not constants, so their bits are set at an index. Any other word that is
// stored in the set holds a descriptor from before the loop.
bool has_fixed_bit(Library& c, const Value& set) {
  const auto begin = static_cast<uintptr_t>(set.constant);
  return !set.is_constant() || c.world.findings.stored_words.first_in({begin, begin + sizeof(fd_set)});
}

Value select_descriptors(Library& c) {
  const Value count = c.integer(0);
  const bool only_sleeps = c.word(1).is(0) && c.word(2).is(0) && c.word(3).is(0);
  c.world.findings.sleeps |= only_sleeps;
  c.world.findings.hands_on |=
      !c.word(1).is(0) && (c.descriptor(count - 1) & ~kInvalid) > kClient && has_fixed_bit(c, c.word(1));
  if (!only_sleeps &&
      (!c.world.report.verdict.uses_select || (c.descriptor(count - 1) & ~kInvalid) > kClient))
    c.refuse_if_serving("may wait for a descriptor that is not the connection's own");
  for (const int position : {1, 2, 3, 4}) {
    const size_t size = position == 4 ? sizeof(timeval) : sizeof(fd_set);
    c.memory.read(c.word(position), size);
    if (position != 4 && !c.word(position).is(0) && has_fixed_bit(c, c.word(position)))
      c.refuse_if_serving("waits for a descriptor from before the loop");
    c.memory.may_write(c.word(position), size);
  }
  c.wait();
  c.may_fail();
  return c.facts.between(0, 3);
}

Value accept_client(Library& c) {
  c.wait();
  c.sequel.accepts = true;
  return c.never_returns();
}

Value set_option(Library& c) {
  c.memory.read(c.word(3), c.integer(4));
  return control(c);
}

constexpr Model kModels[] = {
    {"accept accept4", "", accept_client},
    {"read __read_chk", "", read_bytes},
    {"pread", "---w", read_bytes},
    {"recv __recv_chk", "", receive},
    {"write", "", write_bytes},
    {"send", "---i", write_bytes},
    {"writev", "", write_vectors},
    {"sendfile", "", send_file},
    {"close", "", close_descriptor},
    {"shutdown", "-i", control},
    {"setsockopt", "-ii", set_option},
    {"lseek", "-wi", [](Library& c) { return control(c), c.facts.between(0, max_of(8)); }},
    {"getpeername getsockname", "", get_address},
    {"fcntl", "", set_flags},
    {"dup", "", duplicate},
    {"poll __poll_chk", "", poll_descriptors},
    {"select", "", select_descriptors},
    {"__fdelt_chk", "", [](Library& c) { return compute(c.facts, Operator::kShiftRight, c.word(0), 6); }},
    {"open __open_2 __open64_2", "", open_file},
    {"stat lstat", "z", describe_path},
    {"fstat", "", describe_descriptor},
    {"access", "zi", [](Library& c) { return c.look_outside(), c.may_fail(), Value(0); }},
};

}  // namespace

std::span<const Model> descriptor_models() { return kModels; }

}  // namespace coshim::analysis
