// findings.h: what check says, of a program or a process.
#pragma once

#include <map>

#include "launcher/words.h"

namespace coshim::advice {

struct Findings {
  struct Row {
    std::string key, label;
    Lines text;  // printable already
    bool is_list;
  };

  void add(const char* key, const char* label, const std::string& text) {
    rows.push_back({key, label, {text}, false});
  }
  void add_list(const char* key, const char* label, const Lines& text) {
    rows.push_back({key, label, text, true});
  }
  void print(bool as_json) const;

  std::vector<Row> rows;
  std::map<std::string, double> figures;  // for JSON, as the text has them in sentences
};

}  // namespace coshim::advice
