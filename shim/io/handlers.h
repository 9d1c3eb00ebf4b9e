// One handler for each kernel operation on descriptors and time.
#pragma once

#include "shim/io/task.h"

namespace coshim::io {

long sys_read(Task& self, const Call& call);
long sys_readv(Task& self, const Call& call);
long sys_recvfrom(Task& self, const Call& call);
long sys_recvmsg(Task& self, const Call& call);
long sys_write(Task& self, const Call& call);
long sys_writev(Task& self, const Call& call);
long sys_sendto(Task& self, const Call& call);
long sys_sendmsg(Task& self, const Call& call);

long sys_sendfile(Task& self, const Call& call);
long sys_splice(Task& self, const Call& call);
long sys_recvmmsg(Task& self, const Call& call);

long sys_accept(Task& self, const Call& call);
long sys_connect(Task& self, const Call& call);

long sys_poll(Task& self, const Call& call);
long sys_ppoll(Task& self, const Call& call);
long sys_select(Task& self, const Call& call);
long sys_pselect6(Task& self, const Call& call);
long sys_epoll_wait(Task& self, const Call& call);

long sys_nanosleep(Task& self, const Call& call);
long sys_clock_nanosleep(Task& self, const Call& call);

long sys_socket(Task& self, const Call& call);
long sys_close(Task& self, const Call& call);
long sys_close_range(Task& self, const Call& call);
long sys_dup(Task& self, const Call& call);
long sys_dup2(Task& self, const Call& call);
long sys_fcntl(Task& self, const Call& call);
long sys_ioctl(Task& self, const Call& call);
long sys_setsockopt(Task& self, const Call& call);
long sys_getsockopt(Task& self, const Call& call);

// Any call of a task whose descriptor table is a copy, to which the records do not apply.
long sys_in_other_table(Task& self, const Call& call);

}  // namespace coshim::io
