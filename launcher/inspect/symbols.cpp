#include "launcher/inspect/symbols.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>

namespace coshim::inspect {
namespace {

template <class T>
using Malloced = std::unique_ptr<T, decltype([](T* memory) { free(memory); })>;

// The very file that is mapped, though its path may lead to another one now, or only in its namespace.
int open_mapped_file(const Process& process, const Image& image) {
  for (const std::string& path : {process.path_of("root" + image.path), image.path, process.path_of("exe"),
                                  process.path_of("map_files/" + image.first_mapping)}) {
    struct stat file {};
    if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode) || file.st_ino != image.inode) continue;
    if (const int fd = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC); fd >= 0) return fd;
  }
  return -1;
}

int find_elf(Dwfl_Module* module, void** user_data, const char*, Dwarf_Addr base, char** path, Elf** elf) {
  const auto& process = *static_cast<const Process*>(*user_data);
  const Image& image = *process.image_at(base);
  if (const int fd = open_mapped_file(process, image); fd >= 0) {
    *path = strdup(image.path.c_str());
    return fd;
  }
  // A module of this name is read from the process's memory, which has at least the exported symbols.
  const std::string in_memory = "[vdso: " + std::to_string(process.live_thread()) + "]";
  return dwfl_linux_proc_find_elf(module, user_data, in_memory.c_str(), base, path, elf);
}

constexpr Dwfl_Callbacks kCallbacks = {find_elf, dwfl_standard_find_debuginfo, nullptr, nullptr};

std::string readable(const char* symbol) {
  if (!symbol) return "";
  std::string name(symbol, strcspn(symbol, "@"));
  if (!name.starts_with("_Z")) return name;
  const Malloced<char> demangled(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr));
  return demangled ? demangled.get() : name;
}

const char* text_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

Dwarf_Word number_attribute(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(&entry, name, &attribute), &value);
  return value;
}

// A C function's linkage name is at most an alias, such as glibc's __GI_ ones.
std::string function_name(Dwarf_Die& entry) {
  const char* mangled = text_attribute(entry, DW_AT_linkage_name);
  return readable(mangled && strncmp(mangled, "_Z", 2) == 0 ? mangled : text_attribute(entry, DW_AT_name));
}

// Adds a frame for each inlined call around the address, and moves `outer` to the outermost call's line.
void add_inlined(Dwarf_Die* unit, Dwarf_Addr address, Frame& outer, std::vector<Frame>& frames) {
  Dwarf_Files* files = nullptr;
  Dwarf_Die* scopes = nullptr;
  if (dwarf_getsrcfiles(unit, &files, nullptr) != 0 || dwarf_getscopes(unit, address, &scopes) <= 0) return;
  // Those are the scopes of the inlined function's definition; these are the ones that it was put in.
  const Malloced<Dwarf_Die> innermost(scopes);
  const int count = dwarf_getscopes_die(innermost.get(), &scopes);
  const Malloced<Dwarf_Die> owner(count > 0 ? scopes : nullptr);
  for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; ++i) {
    if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine) continue;
    Frame& inlined = frames.emplace_back(outer);
    inlined.function = function_name(scopes[i]);
    inlined.is_inlined = true;
    const char* file = dwarf_filesrc(files, number_attribute(scopes[i], DW_AT_call_file), nullptr, nullptr);
    outer.file = file ? file : "";
    outer.line = number_attribute(scopes[i], DW_AT_call_line);
  }
}

// Not merely the nearest symbol below, which in a stripped file is another function's.
std::string symbol_around(Dwfl_Module* module, uintptr_t address, GElf_Off& offset) {
  GElf_Sym symbol{};
  const char* name = dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  return offset == 0 || offset < symbol.st_size ? readable(name) : "";
}

}  // namespace

Symbols::Symbols(const Process& process) : process_(process), session_(dwfl_begin(&kCallbacks), dwfl_end) {
  unsetenv("DEBUGINFOD_URLS");  // A look at a server in trouble should not wait for downloads.
  for (const Image& image : process.images()) {
    void** user_data = nullptr;
    Dwfl_Module* module = dwfl_report_module(session_.get(), image.path.c_str(), image.begin, image.end);
    if (dwfl_module_info(module, &user_data, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr))
      *user_data = const_cast<Process*>(&process);
  }
  dwfl_report_end(session_.get(), nullptr, nullptr);
}

const Frame& Symbols::symbol_at(uintptr_t address) {
  const auto [entry, is_new] = symbols_.try_emplace(address);
  Frame& frame = entry->second;
  if (!is_new) return frame;
  frame.address = frame.offset = address;
  if (const Image* image = process_.image_at(address)) {
    GElf_Off offset = 0;
    frame.module = image->path;
    frame.offset -= image->bias;
    frame.function = symbol_around(dwfl_addrmodule(session_.get(), address), address, offset);
  } else {
    frame.function = compiled_at(address);
  }
  return frame;
}

std::string Symbols::compiled_at(uintptr_t address) {
  if (!compiled_) {
    compiled_.emplace();
    const int64_t own_pid = number_in_status(read_file(proc_path(process_.pid(), "status")), "NSpid:");
    const std::string path = process_.core()
                                 ? "/tmp/perf-" + std::to_string(process_.pid()) + ".map"
                                 : process_.path_of("root/tmp/perf-" + std::to_string(own_pid) + ".map");
    struct stat file {};
    // Anyone may have made it, as a link or a pipe too.
    const bool is_plain = lstat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode);
    for (const std::string& line : split(is_plain ? read_file(path) : "", '\n')) {
      uintptr_t begin = 0, size = 0;
      int name = 0;
      if (sscanf(line.c_str(), "%lx %lx %n", &begin, &size, &name) != 2 || begin + size <= begin) continue;
      // Later code replaces what was there.
      compiled_->erase(compiled_->lower_bound(begin), compiled_->lower_bound(begin + size));
      compiled_->emplace(begin, Compiled{begin + size, line.substr(name)});
    }
  }
  const auto after = compiled_->upper_bound(address);
  if (after == compiled_->begin()) return "";
  const Compiled& code = std::prev(after)->second;
  return address < code.end ? code.name : "";
}

const std::vector<Frame>& Symbols::frames_at(uintptr_t address) {
  std::vector<Frame>& frames = frames_[address];
  if (!frames.empty()) return frames;
  Frame frame = symbol_at(address);
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = frame.module.empty() ? nullptr : dwfl_addrdie(session_.get(), address, &bias);
  // For code without debug information, libdw offers the nearest unit.
  const bool has_lines = unit && dwarf_haspc(unit, address - bias) > 0;
  Dwarf_Line* line = has_lines ? dwarf_getsrc_die(unit, address - bias) : nullptr;
  if (const char* file = line ? dwarf_linesrc(line, nullptr, nullptr) : nullptr) {
    frame.file = file;
    dwarf_lineno(line, &frame.line);
    add_inlined(unit, address - bias, frame, frames);
  }
  frames.push_back(frame);
  return frames;
}

const std::string& Symbols::variable_at(uintptr_t address) {
  const auto [entry, is_new] = variables_.try_emplace(address);
  std::string& name = entry->second;
  if (is_new && process_.image_at(address)) {
    GElf_Off offset = 0;
    name = symbol_around(dwfl_addrmodule(session_.get(), address), address, offset);
    if (!name.empty() && offset != 0) name += '+' + std::to_string(offset);
  }
  return name;
}

}  // namespace coshim::inspect
