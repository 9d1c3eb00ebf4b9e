// Which connection opened each descriptor, and how many more may be opened.
//
// Only a connection's own sockets can suspend it: a suspended write to a log would mix two handlers' lines.
// Linux gives out the lowest free number, so the oldest handler can finish if the others keep off the
// highest:
//
//   0 ... | clients | ... handlers' opens | ... the oldest handler's opens | RLIMIT_NOFILE
#pragma once

#include "shim/overlap/connection.h"

namespace coshim::overlap::descriptors {

// False when memory has run out.
bool start(bool uses_select);

void note_opened(Connection& self, int fd, bool is_waitable);
void note_closed(Connection& self, int fd);
// Null unless a live connection opened it.
const Connection* owner_of(int fd);
bool may_wait_for(const Connection& self, int fd);
// Whether it is one that the loop has opened, and that blocks the process.
bool blocks(int fd);

// Whether Linux would have had this number closed, whatever it names now.
bool is_stale(const Connection& self, int fd);
// One bit for each argument of this call that must be an open descriptor.
unsigned arguments_of(long number);

// What an ended handler leaves open is nobody's.
void release(Connection& connection);
// For a child process, or a connection that is being dropped. The table stays as it is.
void close_all(const Connection& connection);

bool has_room_for_client();
bool has_room_to_open();

}  // namespace coshim::overlap::descriptors
