// The exported hooks for blocking calls, as X(result, name, parameters, arguments, direct), where
// `direct` is how `task` serves the call.
#pragma once

// clang-format off
#define COSHIM_BLOCKING_HOOKS(X)                                                                               \
  X(int, connect, (int fd, const sockaddr* to, socklen_t size), (fd, to, size),                                \
    serve(task, SYS_connect, fd, to, size))                                                                    \
  X(int, close, (int fd), (fd),                                                                                \
    serve(task, SYS_close, fd))                                                                                \
  X(ssize_t, read, (int fd, void* data, size_t size), (fd, data, size),                                        \
    serve(task, SYS_read, fd, data, size))                                                                     \
  X(ssize_t, readv, (int fd, const iovec* parts, int count), (fd, parts, count),                               \
    serve(task, SYS_readv, fd, parts, count))                                                                  \
  X(ssize_t, recv, (int fd, void* data, size_t size, int flags), (fd, data, size, flags),                      \
    serve(task, SYS_recvfrom, fd, data, size, flags))                                                          \
  X(ssize_t, recvfrom, (int fd, void* data, size_t size, int flags, sockaddr* from, socklen_t* length),        \
    (fd, data, size, flags, from, length),                                                                     \
    serve(task, SYS_recvfrom, fd, data, size, flags, from, length))                                            \
  X(ssize_t, recvmsg, (int fd, msghdr* message, int flags), (fd, message, flags),                              \
    serve(task, SYS_recvmsg, fd, message, flags))                                                              \
  X(ssize_t, write, (int fd, const void* data, size_t size), (fd, data, size),                                 \
    serve(task, SYS_write, fd, data, size))                                                                    \
  X(ssize_t, writev, (int fd, const iovec* parts, int count), (fd, parts, count),                              \
    serve(task, SYS_writev, fd, parts, count))                                                                 \
  X(ssize_t, send, (int fd, const void* data, size_t size, int flags), (fd, data, size, flags),                \
    serve(task, SYS_sendto, fd, data, size, flags))                                                            \
  X(ssize_t, sendto, (int fd, const void* data, size_t size, int flags, const sockaddr* to, socklen_t length), \
    (fd, data, size, flags, to, length),                                                                       \
    serve(task, SYS_sendto, fd, data, size, flags, to, length))                                                \
  X(ssize_t, sendmsg, (int fd, const msghdr* message, int flags), (fd, message, flags),                        \
    serve(task, SYS_sendmsg, fd, message, flags))                                                              \
  X(int, poll, (pollfd* fds, nfds_t count, int timeout), (fds, count, timeout),                                \
    poll_milliseconds(task, fds, count, timeout))                                                              \
  X(int, ppoll, (pollfd* fds, nfds_t count, const timespec* timeout, const sigset_t* mask),                    \
    (fds, count, timeout, mask),                                                                               \
    serve(task, SYS_ppoll, fds, count, TimeoutCopy(timeout).get(), mask, kMaskBytes))                          \
  X(int, select, (int limit, fd_set* in, fd_set* out, fd_set* urgent, timeval* timeout),                       \
    (bounded(limit), in, out, urgent, timeout),                                                                \
    select_timeval(task, bounded(limit), in, out, urgent, timeout))                                            \
  X(int, pselect,                                                                                              \
    (int limit, fd_set* in, fd_set* out, fd_set* urgent, const timespec* timeout, const sigset_t* mask),       \
    (bounded(limit), in, out, urgent, timeout, mask),                                                          \
    serve(task, SYS_pselect6, bounded(limit), in, out, urgent, TimeoutCopy(timeout).get(),                     \
          MaskAndSize{mask}.get()))                                                                            \
  X(ssize_t, __read_chk, (int fd, void* data, size_t size, size_t room), (fd, data, size, room),               \
    serve(task, SYS_read, fd, data, within(size, room)))                                                       \
  X(ssize_t, __recv_chk, (int fd, void* data, size_t size, size_t room, int flags),                            \
    (fd, data, size, room, flags),                                                                             \
    serve(task, SYS_recvfrom, fd, data, within(size, room), flags))                                            \
  X(int, __poll_chk, (pollfd* fds, nfds_t count, int timeout, size_t room), (fds, count, timeout, room),       \
    poll_milliseconds(task, fds, within(count, room / sizeof *fds), timeout))                                  \
  X(int, nanosleep, (const timespec* span, timespec* left), (span, left),                                      \
    serve(task, SYS_nanosleep, span, left))                                                                    \
  X(int, clock_nanosleep, (clockid_t clock, int flags, const timespec* time, timespec* left),                  \
    (clock, flags, time, left),                                                                                \
    -task.serve(Call::of(SYS_clock_nanosleep, clock, flags, time, left)))                                      \
  X(int, usleep, (useconds_t microseconds), (microseconds),                                                    \
    sleep_microseconds(task, microseconds))                                                                    \
  X(unsigned, sleep, (unsigned seconds), (seconds),                                                            \
    sleep_seconds(task, seconds))                                                                              \
  COSHIM_PRELOAD_HOOKS(X)

// The library has no use for these.
#ifdef COSHIM_PRELOAD
#define COSHIM_PRELOAD_HOOKS(X)                                                                                \
  X(ssize_t, __recvfrom_chk,                                                                                   \
    (int fd, void* data, size_t size, size_t room, int flags, sockaddr* from, socklen_t* length),              \
    (fd, data, size, room, flags, from, length),                                                               \
    serve(task, SYS_recvfrom, fd, data, within(size, room), flags, from, length))                              \
  X(int, __ppoll_chk, (pollfd* fds, nfds_t count, const timespec* timeout, const sigset_t* mask, size_t room), \
    (fds, count, timeout, mask, room),                                                                         \
    serve(task, SYS_ppoll, fds, within(count, room / sizeof *fds), TimeoutCopy(timeout).get(), mask,           \
          kMaskBytes))                                                                                         \
  X(int, shutdown, (int fd, int how), (fd, how),                                                               \
    serve(task, SYS_shutdown, fd, how))                                                                        \
  X(ssize_t, sendfile, (int to, int from, off_t* offset, size_t size), (to, from, offset, size),               \
    serve(task, SYS_sendfile, to, from, offset, size))                                                         \
  X(ssize_t, sendfile64, (int to, int from, off64_t* offset, size_t size), (to, from, offset, size),           \
    serve(task, SYS_sendfile, to, from, offset, size))                                                         \
  X(int, epoll_ctl, (int set, int operation, int fd, epoll_event* event), (set, operation, fd, event),         \
    serve(task, SYS_epoll_ctl, set, operation, fd, event))                                                     \
  X(int, epoll_wait, (int set, epoll_event* events, int count, int timeout), (set, events, count, timeout),    \
    serve(task, SYS_epoll_pwait, set, events, count, timeout))                                                 \
  X(int, epoll_pwait, (int set, epoll_event* events, int count, int timeout, const sigset_t* mask),            \
    (set, events, count, timeout, mask),                                                                       \
    serve(task, SYS_epoll_pwait, set, events, count, timeout, mask, kMaskBytes))
#else
#define COSHIM_PRELOAD_HOOKS(X)
#endif
// clang-format on
