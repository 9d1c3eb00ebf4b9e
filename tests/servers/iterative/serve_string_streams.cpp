// HTTP with std::string, string streams, a file stream and cout.
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>

#include "line.h"

static std::string respond(const std::string& root, const std::string& request) {
  std::istringstream in(request);
  std::string method, path;
  in >> method >> path;
  std::cout << method << ' ' << path << std::endl;
  std::ifstream file(root + (path == "/" ? "/index.html" : path), std::ios::binary);
  if (method != "GET" || path.find("..") != std::string::npos || !file)
    return "HTTP/1.0 404 Not Found\r\n\r\n";
  std::stringstream body;
  body << file.rdbuf();
  std::ostringstream out;
  out << "HTTP/1.0 200 OK\r\nContent-Length: " << body.str().size() << "\r\n\r\n" << body.str();
  return out.str();
}

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  const std::string root = ".";
  while (true) {
    const int fd = accept(listener, nullptr, nullptr);
    std::string request;
    char piece[512];
    for (ssize_t n; request.find("\r\n\r\n") == std::string::npos && (n = read(fd, piece, sizeof piece)) > 0;)
      request.append(piece, n);
    const std::string reply = respond(root, request);
    send(fd, reply.data(), reply.size(), 0);
    close(fd);
  }
}
