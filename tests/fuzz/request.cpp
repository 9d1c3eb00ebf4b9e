// Queueing's request parser. A byte with its top bit set stands for a piece of HTTP.
#include "shim/queue/common/request.h"

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tests/fuzz/require.h"

using coshim::queue::measure_request;
using coshim::queue::RequestSize;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr std::array kPieces = {"GET / HTTP/1.0\r\n",
                                  "POST / HTTP/1.1\r\n",
                                  "\r\n",
                                  "Content-Length: ",
                                  "Transfer-Encoding: chunked\r\n",
                                  "Expect: x\r\n",
                                  "18446744073709551615",
                                  "ffffffffffffffff",
                                  "1\r\nx\r\n",
                                  "0\r\n",
                                  "\xff"};
  std::string text;
  for (const uint8_t byte : std::span(data, size))
    byte < 0x80 ? text += static_cast<char>(byte) : text += kPieces[byte % kPieces.size()];
  const std::vector<char> exact(text.begin(), text.end());  // Nothing follows it that may be read.

  for (const bool expects_http : {false, true}) {
    const RequestSize need = measure_request({exact.data(), exact.size()}, expects_http);
    const bool waits = need.bytes > text.size();
    REQUIRE(!waits || need.is_final || need.bytes == text.size() + 1);
    REQUIRE(!need.is_in_chunks || (waits && need.is_http && !need.is_final));
    REQUIRE(!waits || need.is_http || expects_http || text.empty());
    // More bytes never make a request wait that could have been served.
    if (need.is_final && !text.starts_with("GET /")) {
      const RequestSize later = measure_request(text + "x\r\n", expects_http);
      REQUIRE(later.is_final && later.bytes == need.bytes);
    }
  }
  return 0;
}
