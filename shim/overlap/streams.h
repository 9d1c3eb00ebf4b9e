// libc's list of stdio streams, which exit flushes, and in which all connections' streams lie together.
#pragma once

#include <cstdio>

#include "shim/overlap/descriptors.h"
#include "shim/overlap/shared_state.h"

namespace coshim::overlap::streams {

inline constinit FILE** first = nullptr;

inline bool has_programs_buffer(const FILE& stream) {
  constexpr int kUserBuffer = 1;  // _IO_USER_BUF
  return stream._flags & kUserBuffer;
}

// Keeps stdio off connections' descriptors, for the streams where is_chosen(owner, stream).
template <class Predicate>
void detach(Predicate is_chosen) {
  for (FILE* stream = *first; stream; stream = stream->_chain) {
    const Connection* owner = descriptors::owner_of(stream->_fileno);
    if (owner && is_chosen(owner, *stream)) stream->_fileno = -1;
  }
}

// Outside the runtime. A flush may suspend the caller, and the list may change meanwhile.
inline void flush_own(const Connection& self) {
  for (const Descriptor* entry = self.descriptors.front(); entry; entry = entry->link.next) {
    FILE* stream = *first;
    while (stream && (stream->_fileno != entry->fd || stream->_IO_write_ptr == stream->_IO_write_base))
      stream = stream->_chain;
    if (stream) std::fflush(stream);
  }
}

// Changes when a line is logged that no system call has shown yet.
inline uintptr_t log_position() {
  return reinterpret_cast<uintptr_t>(stdout->_IO_write_ptr) +
         reinterpret_cast<uintptr_t>(stderr->_IO_write_ptr);
}

// Before glibc 2.37, dprintf links a stream on the stack into the list. It must be out of it while another
// connection has the stack. Null if there is none.
inline FILE* unlink_from_stack() {
  return is_on_main_stack(*first) ? std::exchange(*first, (*first)->_chain) : nullptr;
}

inline void link_again(FILE& stream) { stream._chain = std::exchange(*first, &stream); }

}  // namespace coshim::overlap::streams
