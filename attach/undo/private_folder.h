#pragma once

#include <string>

#include "base/io/descriptor.h"

// Where a user's runs of biopsy note what a process has yet to get back, in files that are named
// PID-START-KIND.
namespace biopsy {

Descriptor open_private_folder();

// With a slash at its end.
std::string path_of(const Descriptor& folder);

void remove_files_of_the_dead(const Descriptor& folder);

// A reader finds the old text or the new.
void replace_private_file(const std::string& path, std::string_view text);

}  // namespace biopsy
