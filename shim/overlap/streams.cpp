#include "shim/overlap/streams.h"

#include <dlfcn.h>

#include <utility>

#include "shim/overlap/holdings.h"

namespace coshim::overlap::streams {
namespace {

constexpr int kHasProgramsBuffer = 1;  // _IO_USER_BUF

FILE** first = nullptr;
uintptr_t end_of_stack = 0;

}  // namespace

void start(uintptr_t stack_end) {
  first = static_cast<FILE**>(dlsym(RTLD_DEFAULT, "_IO_list_all"));
  end_of_stack = stack_end;
}

void detach_others(const Connection* self, const Connection* oldest) {
  for (FILE* stream = *first; stream; stream = stream->_chain) {
    const Connection* owner = holdings::owner_of(stream->_fileno);
    const bool is_spared = owner == self || (owner == oldest && !(stream->_flags & kHasProgramsBuffer));
    if (owner && !is_spared) stream->_fileno = -1;
  }
}

void detach_own(const Connection& self) {
  for (FILE* stream = *first; stream; stream = stream->_chain) {
    if (holdings::owner_of(stream->_fileno) == &self) stream->_fileno = -1;
  }
}

void flush_own(const Connection& self) {
  for (const Holding* holding = self.holdings.front(); holding; holding = holding->link.next) {
    FILE* stream = *first;
    while (stream && (stream->_fileno != holding->fd || stream->_IO_write_ptr == stream->_IO_write_base))
      stream = stream->_chain;
    if (stream) std::fflush(stream);
  }
}

FILE* unlink_from_stack() {
  const auto address = reinterpret_cast<uintptr_t>(*first);
  const bool is_on_stack =
      address > reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) && address < end_of_stack;
  return is_on_stack ? std::exchange(*first, (*first)->_chain) : nullptr;
}

void link_again(FILE& stream) { stream._chain = std::exchange(*first, &stream); }

}  // namespace coshim::overlap::streams
