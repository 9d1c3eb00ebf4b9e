// client.h: one connection of the load, which checks every reply. Any fault ends the program.
#pragma once

#include <cstdint>
#include <string>

struct ssl_st;

namespace coshim {

enum class Protocol {
  kEcho,       // each request is unique, so bytes that cross between connections are noticed
  kSocksEcho,  // the same, through a SOCKS5 proxy
  kTlsEcho,
  kMemcached,
};

struct Service {
  Protocol protocol;
  uint16_t port;
  uint16_t backend_port;  // where the SOCKS5 proxy is asked to connect
  size_t message_bytes;
};

class Client {
 public:
  void open(const Service& service);
  void close();
  int fd() const { return fd_; }

  void ask();
  // Takes what has arrived, without waiting. True once the whole reply is in.
  bool collect();

 private:
  void greet_proxy();
  void start_tls();
  void transmit(std::string_view bytes);
  std::string_view receive();

  const Service* service_ = nullptr;
  int fd_ = -1;
  ssl_st* tls_ = nullptr;
  std::string expected_;  // the whole reply
  size_t received_ = 0;
};

}  // namespace coshim
