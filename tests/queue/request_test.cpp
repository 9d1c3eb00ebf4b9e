#include "shim/queue/common/request.h"

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace coshim::queue {
namespace {

bool is_held(std::string_view start, bool expects_http = true) {
  return measure_request(start, expects_http).bytes > start.size();
}

std::string random_request(std::mt19937& random) {
  const std::string end = random() % 4 != 0 ? "\r\n" : "\n";
  std::string text = (random() % 2 != 0 ? "PUT /a?b=%20" : "M-SEARCH *") + std::string(" HTTP/1.1") + end;
  for (unsigned left = random() % 4; left != 0; --left) text += "X-Content-Length:  9 " + end;
  const auto body = [&] {
    std::string bytes(1 + random() % 40, '\0');
    for (char& byte : bytes) byte = "\r\n0a:"[random() % 5];
    return bytes;
  };
  if (random() % 3 == 0) return text + end;
  if (const std::string bytes = body(); random() % 2 == 0)
    return text + "content-LENGTH:\t" + std::to_string(bytes.size()) + end + end + bytes;
  text += "Transfer-Encoding: Chunked" + end + end;
  for (unsigned left = random() % 4; left != 0; --left) {
    const std::string bytes = body();
    text += (std::ostringstream() << std::hex << bytes.size()).str() + (random() % 2 != 0 ? ";a=b" : "");
    text.append(end).append(bytes).append(end);
  }
  return text + "0" + end + (random() % 2 != 0 ? "Trailer: a" + end : "") + end;
}

TEST(Request, IsHeldUntilItsLastByteAndNoLonger) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    const std::string request = random_request(random);
    for (size_t size = 0; size < request.size(); ++size) {
      const RequestSize need = measure_request(std::string_view(request).substr(0, size), true);
      ASSERT_EQ(need.bytes, need.is_final ? request.size() : size + 1) << request << " at " << size;
    }
    ASSERT_FALSE(is_held(request)) << request;
    ASSERT_FALSE(is_held(request + "GET /next")) << request;
  }
}

// Once released, a client must stay so: otherwise its fate would depend on how its bytes were split.
TEST(Request, ThatIsDamagedIsNeverHeldAgainOnceReleased) {
  std::mt19937 random(2);
  for (int round = 0; round < 5000; ++round) {
    std::string request = random_request(random);
    for (unsigned left = 1 + random() % 3; left != 0; --left)
      request[random() % request.size()] = "\r\n :;f9\0\xff"[random() % 9];
    bool was_released = false;
    for (size_t size = 0; size <= request.size(); ++size) {
      const bool holds = is_held(std::string(request, 0, size));
      ASSERT_FALSE(was_released && holds) << request << " at " << size;
      was_released = !holds;
    }
  }
}

TEST(Request, OfAnotherProtocolIsReleasedAtItsFirstBytes) {
  for (const char* start : {"GET key\n", "get /", "\x16\x03\x01", "\r\n", "PRI * HTTP/2.0\r\n", "GET  /",
                            "GET /\r\n", "GET / HTTP/1.1\r\n\r\n", "GET / HTTP/1.2", "GET / HTTP/1.\n"})
    EXPECT_FALSE(is_held(start)) << start;
  EXPECT_TRUE(is_held("PING"));
  EXPECT_FALSE(is_held("PING", false));
  EXPECT_TRUE(is_held("", false));
  EXPECT_TRUE(is_held("GET / HTTP/1.0\r\n", false));
}

TEST(Request, WithDoubtfulFramingIsReleasedAfterItsHead) {
  for (const char* fields :
       {"Content-Length: 5\r\nExpect: 100-continue", "Content-Length: -1", "Content-Length: 5x",
        "Content-Length: 5\r\nContent-Length: 5", "Content-Length: 99999999999999999999",
        "Transfer-Encoding: gzip", "Transfer-Encoding: chunked\r\nContent-Length: 5"})
    EXPECT_FALSE(is_held(std::string("POST / HTTP/1.1\r\n") + fields + "\r\n\r\n")) << fields;
  EXPECT_TRUE(is_held("POST / HTTP/1.1\r\nContent-Length: 18446744073709551615\r\n\r\n"));
}

}  // namespace
}  // namespace coshim::queue
