#include "shim/x86_64/patch/patch.h"

#include <dlfcn.h>
#include <link.h>

#include <cerrno>
#include <utility>

#include "shim/x86_64/patch/plan.h"
#include "shim/x86_64/patch/stubs.h"

namespace coshim::patch {

constinit Stubs libc_stubs;

namespace {

using code::Module;

// Not by AT_BASE, which is 0 when the loader is run as a command.
std::optional<Module> find_loader() {
  const auto* debug = static_cast<const r_debug*>(dlsym(RTLD_DEFAULT, "_r_debug"));
  return debug != nullptr ? Module::containing(debug->r_ldbase) : std::nullopt;
}

std::optional<Refusal> plan_and_install(void (*entry)()) {
  const code::Decoder* decoder = code::Decoder::load();
  if (decoder == nullptr) return Refusal{"the Zydis library cannot be loaded", 0};
  const std::optional<Module> libc = Module::libc();
  const std::optional<Module> loader = find_loader();
  if (!libc || !loader) return Refusal{"libc or its loader cannot be found", 0};

  Module modules[] = {*libc, *loader};
  if (loader->base() < libc->base()) std::swap(modules[0], modules[1]);
  Plan plan;
  for (const Module& module : modules) {
    if (auto refusal = plan.add(*decoder, module)) return refusal;
  }
  decoder->drop_pages();
  return libc_stubs.install(plan, modules, entry);
}

}  // namespace

std::optional<Refusal> patch_libc(void (*entry)()) {
  if (libc_stubs.installed()) return std::nullopt;
  const int saved_errno = errno;
  const std::optional<Refusal> refusal = plan_and_install(entry);
  errno = saved_errno;
  return refusal;
}

bool in_stub(uintptr_t pc) { return libc_stubs.contains(pc); }

uintptr_t original_address(uintptr_t pc) { return libc_stubs.original_address(pc); }

uintptr_t resume_address(uintptr_t pc) { return libc_stubs.resume_address(pc); }

}  // namespace coshim::patch
