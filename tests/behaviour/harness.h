// harness.h: threads, sockets, signals and children for the behaviour programs.
//
// Machines may be very busy. So a program may assert that a wait lasted long enough but never that
// it was short, and must be right even when a thread that has had time to block has not yet done so.
#pragma once

#include "tests/behaviour/support/descriptors.h"
#include "tests/behaviour/support/processes.h"
#include "tests/behaviour/support/signals.h"
#include "tests/behaviour/support/threads.h"
