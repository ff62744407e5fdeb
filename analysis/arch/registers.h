#pragma once

// Cores and guardians have one layout, whichever processor biopsy itself runs on.
#include "arch/x86_64/registers.h"
