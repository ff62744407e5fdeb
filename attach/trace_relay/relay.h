#pragma once

#include "attach/trace_relay/shared_state.h"

// The relay: the biopsy program, detached, which switches tracing on, carries the lines from the
// target's pipe to the output, and switches it back when it is told to or a limit is reached.
namespace biopsy::tracing {

constexpr const char* kRelayName = "biopsy-relay";

// Returns once tracing is on, as the saved entry describes it. `state` holds Lock::kRelay, which
// passes to the relay.
void start_relay(const std::string& executable, const SharedState& state, const Descriptor& output);

// For the guardian of a command that died between making a pipe and starting its relay.
void close_abandoned_pipe(const guardian::Subject& subject, const NewPipe& made);

// Its main().
int relay(std::string_view pid);

}  // namespace biopsy::tracing
