// abi.h: the registers of x86-64, and what the System V ABI gives each to do.
#pragma once

#include <elf.h>

#include <array>

#include "asm/x86_64/accept.h"

namespace coshim::analysis {

// clang-format off
enum Register : uint8_t { kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi,
                          kR8,  kR9,  kR10, kR11, kR12, kR13, kR14, kR15 };
// clang-format on
inline constexpr std::array kRegisterNames = {"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
                                              "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};

inline constexpr std::array kCalleeSaved = {kRbx, kRbp, kR12, kR13, kR14, kR15};
inline constexpr std::array kArguments = {kRdi, kRsi, kRdx, kRcx, kR8, kR9};
inline constexpr Register kResult = kRax, kStackPointer = kRsp;
inline constexpr Register kHandlerSelector = kRdx;  // At a landing pad: which handler the exception is for.

// The relocations that bind an import.
inline constexpr uint32_t kJumpSlot = R_X86_64_JUMP_SLOT, kGlobalData = R_X86_64_GLOB_DAT;

}  // namespace coshim::analysis
