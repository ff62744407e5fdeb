#pragma once

#include "attach/targets/held_process.h"

// Giving the agent its memory in a target, for a guardian and a debugger alike.
namespace biopsy::agent {

// Null where there is none yet.
struct Site {
  Address code;  // with the AgentState after it
  Address shared;
  Address wanted;                   // where new code should go, if that matters
  bool may_have_descriptor = true;  // until plant() has closed it
};

// What earlier runs left that can serve `code`, or else a place for it close to `near`.
Site find_site(const Memory& memory, const std::vector<Mapping>& mappings, std::string_view code,
               Address near);

// Fills in `site`, and returns a new, zeroed file that the process has mapped at `site.shared`. No
// descriptor if a thread is still writing to the last run's.
Descriptor plant(const HeldProcess& process, std::string_view code, Site& site);

// Once the hooks are out, gives the shared memory back, and a descriptor that a killed run left.
// False if one of the stopped `threads` may still be using it.
bool unplant(const HeldProcess& process, const std::vector<Thread>& threads, const Site& site);

}  // namespace biopsy::agent
