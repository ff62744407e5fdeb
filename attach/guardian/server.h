#pragma once

namespace biopsy::guardian {

// The guardian's main(). It serves one command, and when that command ends, however it ends, lets
// the target go and disposes of the copy.
int serve();

}  // namespace biopsy::guardian
