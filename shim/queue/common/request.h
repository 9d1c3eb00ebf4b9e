// How much of a request has to be there before a handler can serve it without waiting.
#pragma once

#include <cstddef>
#include <string_view>

namespace coshim::queue {

// As far as its start shows.
struct RequestSize {
  size_t bytes = 0;           // No more than those given, if the request is whole or cannot be parsed.
  bool is_final = false;      // The next bytes cannot change it.
  bool is_http = false;       // There is a whole request line.
  bool is_in_chunks = false;  // The head is whole, and a chunked body is not.
};

// `start` is what has come so far. Part of a request line could be anything, so it counts as one only if the
// listener `expects_http`.
RequestSize measure_request(std::string_view start, bool expects_http);

}  // namespace coshim::queue
