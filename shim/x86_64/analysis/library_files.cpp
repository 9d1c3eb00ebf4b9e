// The steps that deal in descriptors and files.
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "shim/x86_64/analysis/arithmetic.h"
#include "shim/x86_64/analysis/library.h"

namespace coshim::analysis {
namespace {

constexpr int64_t kFollowedSingly = 16;  // Longer arrays are taken as a whole.

Value descriptor_or(const Value& failure, uintptr_t kind = kOwnDescriptor) {
  return join(Value::pointer(kind), failure);
}

// Calls visit with a pointer to each element, or with one that stands for all but the first.
template <typename Visit>
void for_each_element(const Value& array, const Value& count, int size, Visit visit) {
  const bool is_short = count.exact() && count.lo <= kFollowedSingly;
  for (int64_t i = 0; i < (is_short ? count.lo : 1); ++i) visit(array + i * size);
  if (is_short) return;
  const Value index =
      Value::between(0, count.targets == 0 ? std::clamp<int64_t>(count.hi - 1, 0, kFar) : kFar);
  visit(array + compute(Operator::kMultiply, index, Value::number(size)));
}

std::optional<int64_t> flags_of_mode(const std::optional<Vector<std::string_view>>& modes) {
  if (!modes || modes->size() != 1 || modes->front().find('+') != std::string_view::npos) return O_RDWR;
  return modes->front().starts_with('r') ? O_RDONLY
                                         : O_WRONLY | (modes->front().starts_with('a') ? O_APPEND : O_TRUNC);
}

}  // namespace

void Library::receive_from(const Value& handle) {
  descriptors_.use(handle, Use::kInput, function_);
  facts_.reads_back_end = may_be_back_end(handle) && !may_be_client(handle);
  facts_.may_find_nothing = handle.width == 8;
  facts_.reads_client = may_be_client(handle);
  if (facts_.reads_client) partings_.note_service();
  check_open_line();
}

void Library::send_to(const Value& handle) {
  State& state = world_.state;
  facts_.writes_log = descriptors_.use(handle, Use::kOutput, function_);
  facts_.writes_own_stream = handle.width == 8 && handle.may_point_to(kLogDescriptor);
  facts_.writes_peer = handle.may_point_to(kOwnDescriptor);
  facts_.writes_back_end = may_be_back_end(handle) && !may_be_client(handle);
  facts_.asks_again =
      may_be_back_end(handle) && state.cell_at(kHasUsedBackEnd) != nullptr && !is_leaving(state.phase);
  if (facts_.writes_log) state.erase({kHasOpenLine, kHasOpenLine + 8});
  may_be_client(handle) ? partings_.note_service() : logs();
}

// `last` is what the call writes last, or 0 if that is not known.
void Library::note_line_end(char last) {
  if (facts_.writes_log && !facts_.writes_own_stream && last != '\0' && last != '\n')
    world_.state.note(kHasOpenLine);
}

void Library::check_open_line() {
  if (world_.state.phase == Phase::kServing && world_.state.cell_at(kHasOpenLine) != nullptr)
    world_.report.object("%s may wait while half of a line has been appended to a file", function_);
}

void Library::send(const Value& pointer, const Value& length) {
  memory_.read_bytes(pointer, length, true);
  // A proxy only passes on what came from its client.
  facts_.asks_again &=
      !length.has(Value::kReceived) || (length.has(Value::kFromBackEnd) && facts_.writes_back_end);
  // Pieces of two uploads would interleave, unlike whole lines.
  if (facts_.writes_log && length.hi > 0 && load(pointer, 1).has(Value::kReceived)) {
    world_.report.object("%s copies what clients send into one file", function_);
  }
}

void Library::transfer_vectors(const Value& vectors, const Value& count, bool receives) {
  for_each_element(vectors, count, 16, [&](const Value& vector) {
    const Value buffer = load(vector);
    const Value length = load(vector + 8);
    receives ? memory_.fill(buffer, length, Content::kReceived) : send(buffer, length);
  });
}

void Library::transfer_message(const Value& message, bool receives) {
  const auto field = [&](size_t offset) { return load(message + offset); };
  if (!field(offsetof(msghdr, msg_control)).is_zero() || !field(offsetof(msghdr, msg_name)).is_zero()) {
    world_.report.object("%s is given an address or descriptors", function_);
  }
  transfer_vectors(field(offsetof(msghdr, msg_iov)), field(offsetof(msghdr, msg_iovlen)), receives);
  if (receives) store(message + offsetof(msghdr, msg_flags), Value::data(4));
}

// A loop that watches its listener is an event loop.
void Library::poll(const Value& entries, const Value& count) {
  if (entries.is_zero()) return;
  for_each_element(entries, count, sizeof(pollfd), [&](const Value& entry) {
    const Value descriptor = load(entry, 4);
    world_.findings.hands_on |=
        descriptor.has(Value::kMaybeListener) && world_.state.phase == Phase::kServing;
    load(entry + offsetof(pollfd, events), 2);
    store(entry + offsetof(pollfd, revents), Value::data(2));
  });
}

void Library::select(const Value& set) {
  if (set.is_zero()) return;
  const int listener = world_.site.listener;
  const Value word = load(set + listener / 64 * 8);
  const bool has_listener =
      word.exact() ? (word.lo >> listener % 64 & 1) != 0 : word.has(Value::kMaybeListener);
  world_.findings.hands_on |= has_listener && world_.state.phase == Phase::kServing;
  world_.report.verdict.uses_select = true;
  scan(set, Value::number(sizeof(fd_set)));
  memory_.fill(set, Value::number(sizeof(fd_set)), Content::kWhole);
}

void Library::open_with(const Value& path, std::optional<int64_t> flags, const Value& failure) {
  set_result(descriptor_or(failure, descriptors_.open(path, flags, function_)));
}

bool Library::use_descriptor(uint32_t word, const Parameters& p) {
  const auto at = [&](int i) { return value_of(p[i]); };
  const auto use = [&](Use how, int i = 0) { return descriptors_.use(handle(p[i]), how, function_); };
  const Value failed = Value::number(-1);
  const Value null = Value::number(0);
  switch (word) {
    case verb("in"):
      receive_from(handle(p[0]));
      break;
    case verb("out"):
      send_to(handle(p[0]));
      break;
    case verb("ends_with"):
      note_line_end(at(0).resized(1).exact().value_or(0));
      break;
    case verb("ends_as"):
      if (const auto texts = facts_.writes_log ? memory_.constant_strings(at(0)) : std::nullopt) {
        for (const std::string_view text : *texts) note_line_end(text.empty() ? '\0' : text.back());
      }
      break;
    case verb("forwards"):
      facts_.asks_again = false;
      break;
    case verb("control"):
      use(Use::kControl);
      break;
    case verb("inspect"):
      use(Use::kInspect);
      break;
    case verb("at"):
      use(Use::kReadAt);
      break;
    case verb("close"):
      use(Use::kClose);
      break;
    case verb("path"):
      descriptors_.read_path(at(0), false);
      break;
    case verb("send"):
      send(at(0), at(1));
      break;
    case verb("scatter"):
    case verb("gather"):
      transfer_vectors(at(0), integer(p[1]), word == verb("scatter"));
      break;
    case verb("message"):
      transfer_message(at(0), p[1].number != 0);
      break;
    case verb("sendfile"):
      use(at(1).has_number() ? Use::kInput : Use::kReadAt);
      break;
    case verb("flush"):  // Null stands for every stream, other handlers' too.
      if (at(0).is_zero()) changes_process();
      use(Use::kOutput);
      break;
    case verb("file_buffer"):
      memory_.fill(at(0), Memory::any_length(), Content::kBytes);
      break;
    case verb("descriptor"):
      set_result(descriptor_or(failed));
      break;
    case verb("socket"):
      set_result(descriptor_or(failed, kBackEnd));
      break;
    case verb("temporary"):  // Its name is new, but a listing would show it, so it counts as a log does.
      memory_.read_string(at(0));
      memory_.fill(at(0).onwards(), Memory::any_length(), Content::kText);
      descriptors_.open(Value::opaque(), O_WRONLY | O_APPEND, function_);
      world_.state.put({{kTemporaryName, kTemporaryName + 8}, at(0)});
      set_result(descriptor_or(failed));
      break;
    case verb("unlink"): {
      const Cell* name = world_.state.cell_at(kTemporaryName);
      const bool is_temporary = name != nullptr && at(0).exact() && at(0).exact() == name->value.exact();
      if (!is_temporary) use_process(verb("files"), p);
      memory_.read_string(at(0));
      break;
    }
    case verb("file"):
      set_result(descriptor_or(null));
      break;
    case verb("descriptors"):
      for (const int offset : {0, 4}) store(at(0) + offset, Value::pointer(kOwnDescriptor).resized(4));
      break;
    case verb("fileno"):
      set_result(descriptors_.number_of(at(0)));
      break;
    case verb("duplicate"):
    case verb("fdopen"): {
      const uintptr_t kind = use(Use::kControl)              ? kLogDescriptor
                             : may_be_back_end(handle(p[0])) ? kBackEnd
                                                             : kOwnDescriptor;
      set_result(descriptor_or(word == verb("fdopen") ? null : failed, kind));
      break;
    }
    case verb("redirect"):
      if (world_.state.phase != Phase::kForkedChild) use(Use::kControl, 1);
      if (!descriptors_.use(handle(p[0]),
                            handle(p[0]).may_point_to(kOwnDescriptor) ? Use::kControl : Use::kOutput,
                            function_))
        set_result(join(handle(p[1]), failed.resized(4)));
      break;
    case verb("open"):
      open_with(at(0), integer(p[1]).exact(), failed);
      break;
    case verb("fopen"):
      open_with(at(0), flags_of_mode(memory_.constant_strings(at(1))), null);
      break;
    case verb("fcntl"): {
      const int64_t command = integer(p[1]).exact().value_or(F_SETLK);
      if (command == F_GETFL || command == F_GETFD) break;
      use(Use::kControl);
      if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) {
        set_result(descriptor_or(failed));
      } else if (command != F_SETFL && command != F_SETFD) {
        changes_process();
      }
      break;
    }
    case verb("ioctl"):
      use(Use::kControl);
      if (const auto request = integer(p[1]).exact(); request == FIONREAD) {
        store(at(2), Value::data(4));
      } else if (request == FIONBIO) {
        load(at(2), 4);
      } else {
        changes_process();
      }
      break;
    case verb("mmap"):  // A handler's own files are read-only, so a mapping of one is as good as a copy.
      if (const int64_t flags = integer(p[0]).exact().value_or(MAP_FIXED); (flags & MAP_FIXED) != 0) {
        changes_process();
      } else if ((flags & MAP_ANONYMOUS) == 0) {
        use((flags & MAP_SHARED) != 0 && argument(2).resized(4).exact() != PROT_READ ? Use::kControl
                                                                                     : Use::kReadAt,
            1);
      }
      set_result(Value::opaque());
      break;
    case verb("poll"):
      poll(at(0), at(1));
      break;
    case verb("select"):
      select(at(0));
      break;
    case verb("fd_word"):
      set_result(compute(Operator::kShiftRight, at(0), Value::number(6)));
      break;
    case verb("epoll"):
      world_.findings.hands_on |=
          !handle(p[0]).may_point_to(kOwnDescriptor) && world_.state.phase == Phase::kServing;
      break;
    default:
      return false;
  }
  return true;
}

}  // namespace coshim::analysis
