// words.h: numbers and tables, as people read them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace coshim {

using Lines = std::vector<std::string>;

// "1 thread", "2 threads", "2 processes".
std::string counted(uint64_t count, std::string_view noun);
std::string joined(const Lines& parts, std::string_view separator);
// Such as "225ms" or "16m39s".
std::string duration(double seconds);
// With three significant digits or all the whole ones, and never an exponent.
std::string rounded(double value);

// `alignments` has a '<' or a '>' for each column. The cells must be printable already.
Lines tabulate(std::string_view alignments, const std::vector<Lines>& rows);
// A line that is too wide loses whole words, since part of a number reads as another, and ends in '>'.
std::string cut_to(size_t width, const std::string& line);
void print_lines(const Lines& lines);
// Throws if any output has been lost. A bare fflush would drop it, and the cause.
void flush_output();

}  // namespace coshim
