#pragma once

#include "runtime/runtime.h"

namespace biopsy::crystal {

const Runtime& runtime();

}  // namespace biopsy::crystal
