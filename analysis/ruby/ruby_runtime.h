#pragma once

#include "runtime/runtime.h"

namespace biopsy::ruby {

const Runtime& runtime();

}  // namespace biopsy::ruby
