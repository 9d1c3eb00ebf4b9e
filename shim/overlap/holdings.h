// Which connection opened each descriptor, and how many more may be opened.
//
// Only a connection's own descriptors can suspend it. The others were open before the loop, and a
// suspended write to one of them would mix two handlers' lines.
//
// Linux gives out the lowest free number, so room is kept by keeping off the highest numbers:
//
//   0 ... | clients | ... handlers' opens | ... the oldest handler's opens | RLIMIT_NOFILE
//
// The oldest handler, which Linux would be serving, can therefore always finish.
#pragma once

#include "shim/overlap/connection.h"

namespace coshim::overlap::holdings {

// False when memory has run out.
bool start();

enum class Opened {
  kPrivate,
  kShared,  // a file by its name, which may be a log, or a duplicate of a shared descriptor
  kByLibc,  // to talk to a daemon, and perhaps to keep
};

void note_opened(Connection& self, int fd, Opened how = Opened::kPrivate);
void note_closed(int fd);
// Closes one on its owner's behalf, while the mode goes on.
void close(int fd);
// Whether a call on it may suspend `self`.
bool may_wait_for(Connection& self, int fd);
bool is_libcs(int fd);
// Null unless a live connection opened it.
const Connection* owner_of(int fd);

// What an ended connection leaves open is nobody's.
void release(Connection& connection);
// Closes them in a child process, or for a connection that is being dropped.
void close_all(Connection& connection);

bool has_room_for_client();
bool has_room_to_open(const Connection& self);
void wait_for_room_to_open(Connection& self);

}  // namespace coshim::overlap::holdings
