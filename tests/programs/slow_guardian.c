// Named in LD_AUDIT, it has biopsy's guardian take a second to start, as it may from a cold disk.
#include <string.h>
#include <unistd.h>

unsigned la_version(unsigned version) {
  return version;
}

__attribute__((constructor)) static void delay(int count, char** words) {
  if (count > 0 && strcmp(words[0], "biopsy-guardian") == 0) sleep(1);
}
