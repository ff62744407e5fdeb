#pragma once

#include "attach/targets/local_process.h"

namespace biopsy::sampling {

// Uses perf events, or else stops by the program `guardian`, unless that is empty.
std::unique_ptr<StackTap> open_tap(const LocalProcess& process, const StackTap::Plan& plan,
                                   const std::string& guardian);

}  // namespace biopsy::sampling
