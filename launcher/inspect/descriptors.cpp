#include "launcher/inspect/descriptors.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <climits>

namespace coshim::inspect {
namespace {

// From 32-bit words and a port, all in hexadecimal. Empty for port 0, which stands for no address.
std::string endpoint(const char* text) {
  uint32_t words[4] = {};
  unsigned port = 0;
  const bool is_v6 = sscanf(text, "%8x%8x%8x%8x:%x", words, words + 1, words + 2, words + 3, &port) == 5;
  if (!is_v6) sscanf(text, "%8x:%x", words, &port);
  if (port == 0) return "";
  char host[INET6_ADDRSTRLEN] = {};
  inet_ntop(is_v6 ? AF_INET6 : AF_INET, words, host, sizeof host);
  return (is_v6 ? '[' + std::string(host) + ']' : host) + ':' + std::to_string(port);
}

}  // namespace

void Descriptors::read_table(const std::string& table) {
  ino_t inode = 0;
  for (const std::string& line : split(process_.read_entry("net/" + table), '\n')) {
    if (table == "unix") {
      int path = 0;
      if (sscanf(line.c_str(), "%*x: %*x %*x %*x %*x %*x %lu %n", &inode, &path) == 1) {
        sockets_[inode] = {-1, table, line.substr(path), ""};
      } else if (inode != 0) {
        sockets_[inode].local += '\n' + line;  // The kernel prints a path as it is.
      }
      continue;
    }
    char local[64], peer[64];
    if (sscanf(line.c_str(), "%*s %63s %63s %*s %*s %*s %*s %*s %*s %lu", local, peer, &inode) == 3)
      sockets_[inode] = {-1, table.substr(0, 3), endpoint(local), endpoint(peer)};
  }
}

Descriptor Descriptors::describe(int number) {
  char buffer[PATH_MAX];
  const ssize_t length = readlink(process_.path_of("fd/" + std::to_string(number)).c_str(), buffer, PATH_MAX);
  if (length <= 0) return {number, "", "", ""};
  const std::string target(buffer, length);
  if (target[0] == '/') return {number, "file", target, ""};

  if (ino_t inode = 0; sscanf(target.c_str(), "socket:[%lu]", &inode) == 1) {
    for (; !sockets_.contains(inode) && !unread_tables_.empty(); unread_tables_.pop_back())
      read_table(unread_tables_.back());
    const Descriptor& socket = sockets_.try_emplace(inode, Descriptor{-1, "socket", "", ""}).first->second;
    return {number, socket.kind, socket.local, socket.peer};
  }
  // Such as "pipe:[123]" and "anon_inode:[eventfd]".
  const size_t start =
      target.starts_with("anon_inode:") ? target.find_first_not_of(":[", target.find(':')) : 0;
  return {number, target.substr(start, target.find_first_of(":]", start) - start), "", ""};
}

}  // namespace coshim::inspect
