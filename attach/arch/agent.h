#pragma once

// What an agent needs of the processor that it runs on. It has no library.
#if defined(__aarch64__)
#include "aarch64/agent.h"
#else
#include "x86_64/agent.h"
#endif
