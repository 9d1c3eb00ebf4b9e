#include "scripts/benchmarks/client.h"

#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include <cinttypes>

namespace coshim {
namespace {

using namespace std::string_literals;

std::string unique_message(size_t bytes) {
  static uint64_t serial = 0;
  char tag[17];
  snprintf(tag, sizeof tag, "%016" PRIx64, ++serial);
  std::string message(bytes, static_cast<char>('a' + serial % 26));
  message.replace(0, sizeof tag - 1, tag).back() = '\n';
  return message;
}

}  // namespace

void Client::open(const Service& service) {
  service_ = &service;
  fd_ = socket(AF_INET, SOCK_STREAM, 0);
  if (fd_ < 0) err(1, "socket");
  const int on = 1;
  const linger reset{1, 0};  // no TIME_WAIT, so that churn does not run out of ports
  setsockopt(fd_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(fd_, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  const sockaddr_in server{AF_INET, htons(service.port), {htonl(INADDR_LOOPBACK)}, {}};
  if (connect(fd_, reinterpret_cast<const sockaddr*>(&server), sizeof server) != 0) err(1, "connect");
  if (service.protocol == Protocol::kSocksEcho) greet_proxy();
  if (service.protocol == Protocol::kTlsEcho) start_tls();
}

void Client::close() {
  SSL_free(tls_);
  tls_ = nullptr;
  ::close(fd_);
}

// RFC 1928: no authentication, then CONNECT to an IPv4 address.
void Client::greet_proxy() {
  const auto exchange = [&](const std::string& request, ssize_t reply_bytes) {
    char reply[10];
    transmit(request);
    if (recv(fd_, reply, reply_bytes, MSG_WAITALL) != reply_bytes || reply[1] != 0)
      errx(1, "the proxy refused");
  };
  const uint16_t port = service_->backend_port;
  exchange("\5\1\0"s, 2);
  exchange("\5\1\0\1\x7f\0\0\1"s + static_cast<char>(port >> 8) + static_cast<char>(port), 10);
}

void Client::start_tls() {
  static SSL_CTX* const context = SSL_CTX_new(TLS_client_method());
  tls_ = SSL_new(context);
  SSL_set_fd(tls_, fd_);
  if (SSL_connect(tls_) != 1) errx(1, "the TLS handshake failed");
  fcntl(fd_, F_SETFL, O_NONBLOCK);
}

void Client::transmit(std::string_view bytes) {
  const ssize_t sent = tls_ != nullptr ? SSL_write(tls_, bytes.data(), bytes.size())
                                       : send(fd_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent != std::ssize(bytes)) err(1, "send");
}

// Empty if nothing has arrived.
std::string_view Client::receive() {
  static char buffer[65536];
  errno = 0;
  const ssize_t n = tls_ != nullptr ? SSL_read(tls_, buffer, sizeof buffer)
                                    : recv(fd_, buffer, sizeof buffer, MSG_DONTWAIT);
  if (n > 0) return {buffer, static_cast<size_t>(n)};
  if (errno != EAGAIN) errx(1, "the server closed a connection");
  return {};
}

void Client::ask() {
  received_ = 0;
  expected_ = unique_message(service_->message_bytes);
  if (service_->protocol != Protocol::kMemcached) return transmit(expected_);

  const std::string key = std::to_string(fd_);
  const std::string value = std::to_string(expected_.size()) + "\r\n" + expected_ + "\r\n";
  expected_ = "STORED\r\nVALUE " + key + " 0 " + value + "END\r\n";
  transmit("set " + key + " 0 0 " + value + "get " + key + "\r\n");
}

bool Client::collect() {
  for (std::string_view bytes; !(bytes = receive()).empty();) {
    if (expected_.compare(received_, bytes.size(), bytes) != 0) errx(1, "wrong bytes in a reply");
    received_ += bytes.size();
    if (received_ == expected_.size()) return true;
  }
  return false;
}

}  // namespace coshim
