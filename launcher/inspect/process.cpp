#include "launcher/inspect/process.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <csignal>
#include <cstring>
#include <filesystem>

namespace coshim::inspect {
namespace {

constexpr int64_t kSecond = 1'000'000'000;

int64_t monotonic_offset(const std::string& offsets) {
  int64_t seconds = 0, nanoseconds = 0;
  sscanf(offsets.c_str(), "monotonic %" SCNd64 " %" SCNd64, &seconds, &nanoseconds);
  return seconds * kSecond + nanoseconds;
}

// The one character that maps escapes.
std::string with_newlines(std::string path) {
  for (size_t at = 0; (at = path.find("\\012", at)) != std::string::npos;) path.replace(at, 4, "\n");
  return path;
}

}  // namespace

Process::Process(pid_t pid) : pid_(pid), live_thread_(pid) {
  const std::string status = read_entry("status");
  if (status.empty()) {
    // /proc may hide other users' processes.
    if (kill(pid, 0) == 0 || errno == EPERM) fail(EPERM);
    throw ProcessGone(kExitFailed, "there is no process " + std::to_string(pid));
  }
  pid_ = number_in_status(status, "Tgid:");
  if (number_in_status(status, "Kthread:") != 0) return;
  for (const pid_t thread : kernel_threads()) {
    live_thread_ = thread;
    const std::string maps = read_entry("maps");
    if (errno == EACCES || errno == EPERM) fail(EPERM);
    if (maps.empty()) continue;
    find_images(maps);
    clock_offset_ = monotonic_offset(read_entry("timens_offsets")) -
                    monotonic_offset(read_file("/proc/self/timens_offsets"));
    return;
  }
  fail(ESRCH);
}

Process::Process(const std::string& core_path) : core_(core_path), pid_(core_->pid), live_thread_(0) {
  find_images(core_->maps);
}

void Process::fail(int error) const {
  const std::string process = "process " + std::to_string(pid_);
  if (error == ESRCH) throw ProcessGone(kExitFailed, process + " has exited");
  throw Failure(kExitFailed, "not permitted to read " + process +
                                 ": that takes CAP_SYS_PTRACE, or its own user where ptrace(2) allows");
}

std::string Process::path_of(const std::string& entry) const { return proc_path(live_thread_, entry); }

std::string Process::read_entry(const std::string& entry) const { return read_file(path_of(entry)); }

std::string Process::name() const {
  if (core_) return core_->name;
  const std::string line = read_entry("task/" + std::to_string(pid_) + "/comm");
  return line.substr(0, line.size() - 1);
}

std::vector<pid_t> Process::kernel_threads() const { return numbered_entries(path_of("task")); }

pid_t Process::translate(pid_t id) const {
  const auto is_it = [&](pid_t ours) {
    return number_in_status(read_entry("task/" + std::to_string(ours) + "/status"), "NSpid:") == id;
  };
  if (id == 0 || core_ || is_it(id)) return id;
  const std::vector<pid_t> all = kernel_threads();
  const auto found = std::ranges::find_if(all, is_it);
  return found != all.end() ? *found : 0;
}

pid_t Process::find_neighbour(pid_t id, const std::string& name) const {
  std::error_code ignored;
  const auto space = std::filesystem::read_symlink(path_of("ns/pid"), ignored);
  const auto is_it = [&](const std::filesystem::path& folder) {
    return read_file(folder / "comm") == name + '\n' && read_symlink(folder / "ns/pid", ignored) == space &&
           number_in_status(read_file(folder / "status"), "NSpid:") == id;
  };
  if (space == std::filesystem::read_symlink("/proc/self/ns/pid", ignored))
    return is_it("/proc/" + std::to_string(id)) ? id : 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    if (is_it(entry.path())) return atoi(entry.path().filename().c_str());
  }
  return 0;
}

int64_t Process::monotonic_now() const { return nanoseconds_on(CLOCK_MONOTONIC) + clock_offset_; }

size_t Process::read_some(uintptr_t address, void* buffer, size_t bytes) const {
  if (core_) return core_->read_some(address, buffer, bytes);
  size_t done = 0;
  while (done < bytes) {
    // process_vm_readv(2) promises to stop short only between elements.
    iovec pages[64];
    size_t count = 0, wanted = 0;
    for (; count < std::size(pages) && done + wanted < bytes; wanted += pages[count++].iov_len) {
      const uintptr_t start = address + done + wanted;
      pages[count] = {reinterpret_cast<void*>(start),
                      std::min(bytes - done - wanted, kPageBytes - start % kPageBytes)};
    }
    const iovec local = {static_cast<char*>(buffer) + done, wanted};
    const ssize_t got = process_vm_readv(live_thread_, &local, 1, pages, count, 0);
    if (got < 0 && (errno == ESRCH || errno == EPERM || errno == ENOSYS)) fail(errno);
    done += std::max<ssize_t>(got, 0);
    if (got != static_cast<ssize_t>(wanted)) break;
  }
  return done;
}

bool Process::read_headers(Image& image) const {
  Elf64_Ehdr header{};
  if (!read(image.begin, header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_ident[EI_CLASS] != ELFCLASS64) {
    return false;
  }
  image.segments.resize(header.e_phnum);
  read_some(image.begin + header.e_phoff, image.segments.data(), header.e_phnum * sizeof(Elf64_Phdr));
  for (const Elf64_Phdr& segment : image.segments) {
    if (segment.p_type != PT_LOAD) continue;
    if (image.end == 0) image.bias = image.begin - (segment.p_vaddr - segment.p_offset);
    image.end = image.bias + segment.p_vaddr + segment.p_memsz;
  }
  return image.end > image.begin;
}

// Only files with code are touched: reading a device's mapping can have effects.
void Process::find_images(const std::string& maps) {
  Image candidate;
  for (const std::string& line : split(maps, '\n')) {
    if (line.find_first_of("/[") == std::string::npos) continue;
    uintptr_t begin = 0, end = 0, offset = 0;
    ino_t inode = 0;
    char access[5] = {};
    int path = 0;
    if (sscanf(line.c_str(), "%lx-%lx %4s %lx %*s %lu %n", &begin, &end, access, &offset, &inode, &path) != 5)
      continue;
    if (offset == 0 && access[3] == 'p' && !image_at(begin)) {
      char range[40];
      snprintf(range, sizeof range, "%lx-%lx", begin, end);
      candidate = {with_newlines(line.substr(path)), range, inode, begin, 0, 0, {}};
    }
    if (access[2] != 'x' || candidate.begin == 0 || candidate.inode != inode) continue;
    if (read_headers(candidate)) images_.push_back(candidate);
    candidate = {};
  }
}

const Image* Process::image_at(uintptr_t address) const {
  const auto after = std::ranges::upper_bound(images_, address, {}, &Image::begin);
  return after != images_.begin() && after[-1].contains(address) ? &after[-1] : nullptr;
}

}  // namespace coshim::inspect
