#include "attach/targets/core_file.h"

#include <elf.h>

#include "attach/arch/bytes.h"
#include "fixtures.h"

namespace biopsy::test {
namespace {

// `body` is of whole words.
std::string note(uint32_t type, const std::string& body) {
  return bytes_of(Elf64_Nhdr{5, static_cast<uint32_t>(body.size()), type}) + "CORE" +
         std::string(4, '\0') + body;
}

std::string core_with(const std::string& notes) {
  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_CORE,
      .e_machine = EM_X86_64,
      .e_phoff = sizeof(Elf64_Ehdr),
      .e_phnum = 1};
  const Elf64_Phdr segment{.p_type = PT_NOTE,
                           .p_offset = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr),
                           .p_filesz = notes.size()};
  return bytes_of(header) + bytes_of(segment) + notes;
}

TEST_CASE("a damaged core's notes take no more memory than they are worth") {
  constexpr size_t kStatusBytes = 336;
  constexpr uint64_t kFiles = 100;
  std::string files = bytes_of(kFiles) + bytes_of(uint64_t{4096});
  for (uint64_t page = 1; page <= kFiles; ++page) {
    files += bytes_of(page << 12) + bytes_of((page + 1) << 12) + bytes_of(uint64_t{0});
  }
  files += std::string("/ok") + '\0' + std::string(1000, 'x');  // the second name never ends

  const Scratch scratch;
  const CoreFile core(scratch.write(
      "core",
      core_with(note(NT_PRSTATUS, std::string(kStatusBytes, '\0')) + note(NT_PRSTATUS, "") +
                note(NT_AUXV, bytes_of(Elf64_auxv_t{AT_ENTRY, {4096}})) + note(NT_FILE, files))));
  CHECK(core.threads.size() == 1);
  REQUIRE(core.files.size() == 1);
  CHECK(core.files.front().path == "/ok");
}

}  // namespace
}  // namespace biopsy::test
