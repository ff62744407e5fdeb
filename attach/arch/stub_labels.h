#pragma once

// In each processor's stub.S and start_barrier.S.
extern "C" const char biopsy_stub_start[], biopsy_stub_call[], biopsy_stub_resume[],
    biopsy_stub_resumed[], biopsy_stub_system_call[], biopsy_stub_end[], biopsy_entry_start[],
    biopsy_entry_stopped[], biopsy_entry_end[], biopsy_barrier_start[], biopsy_barrier_addresses[];
