#include "shim/io/write_buffer.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "asm/syscall.h"
#include "asm/user_copy.h"
#include "core/clock.h"

namespace coshim::io {

void WriteBuffer::open(int fd) {
  constexpr int kEstablished = 1;
  tcp_info info{};
  socklen_t size = sizeof info;
  raw::call(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, &info, &size);
  const bool is_idle =
      info.tcpi_state == kEstablished && info.tcpi_unacked == 0 && info.tcpi_notsent_bytes == 0;
  room_ = is_idle ? std::min<size_t>(info.tcpi_snd_mss, kMostBytes) : 0;
}

bool WriteBuffer::stage(Bytes bytes) {
  return !bytes.empty() && size_ + bytes.size() <= room_ &&
         coshim_user_copy(bytes_ + size_, bytes.data(), bytes.size());
}

long WriteBuffer::send(int fd, int flags) const {
  for (size_t done = 0; done < size_;) {
    const long count =
        raw::call(SYS_sendto, fd, bytes_ + done, size_ - done, flags | MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) {
      done += count;
    } else if (count == -EAGAIN) {  // The kernel is out of memory for sockets, and any writer would wait.
      timespec pause = to_timespec(kMillisecond);
      raw::call(SYS_ppoll, nullptr, 0, &pause, nullptr, 0);
    } else {
      return count;
    }
  }
  return 0;
}

}  // namespace coshim::io
