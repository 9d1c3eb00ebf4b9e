// A socket class, a virtual handler, containers for each request, and exceptions.
#include <iostream>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "line.h"

class Socket {
 public:
  explicit Socket(int fd) : fd_(fd) {
    if (fd < 0) throw std::runtime_error("no socket");
  }
  Socket(const Socket&) = delete;
  ~Socket() { close(fd_); }
  int next_client() const { return accept(fd_, nullptr, nullptr); }
  std::string line() const {
    std::string text;
    for (char c; read(fd_, &c, 1) == 1 && c != '\n';) text += c;
    return text;
  }
  void say(const std::string& text) const {
    if (write(fd_, text.c_str(), text.length()) < 0) throw std::runtime_error("cannot write");
  }

 private:
  int fd_;
};

struct Handler {
  virtual ~Handler() = default;
  virtual void serve(const Socket& client) const = 0;
};

struct WordCounter : Handler {
  void serve(const Socket& client) const override {
    std::vector<std::string> words;
    for (std::string word; !(word = client.line()).empty();) words.push_back(word);
    std::map<std::string, int> counts;
    for (const std::string& word : words) ++counts[word];
    for (const auto& count : counts) client.say(count.first + " " + std::to_string(count.second) + "\n");
  }
};

// NOLINTNEXTLINE(bugprone-exception-escape): servers are written like this.
int main(int argc, char** argv) {
  const Socket listener(listen_on(argv[argc - 1]));
  const std::unique_ptr<Handler> handler = std::make_unique<WordCounter>();
  for (;;) {
    try {
      const Socket client(listener.next_client());
      handler->serve(client);
    } catch (const std::exception& error) {
      std::cerr << "error: " << error.what() << '\n';
    }
  }
}
