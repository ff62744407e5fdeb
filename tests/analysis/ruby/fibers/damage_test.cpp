#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include "scene.h"

namespace biopsy::test {
namespace {

struct Word {
  off_t offset;
  uint64_t value;
};

// The words of a core that look like pointers. Its headers and notes are tested elsewhere.
std::vector<Word> pointers_in(const std::string& bytes) {
  constexpr size_t kHeaderBytes = 64 << 10;
  std::vector<Word> words;
  for (size_t offset = kHeaderBytes; offset + 8 < bytes.size(); offset += 4) {
    uint64_t value = 0;
    std::memcpy(&value, &bytes[offset], 8);
    if (value >> 44 == 5 || value >> 44 == 7) words.push_back({static_cast<off_t>(offset), value});
  }
  return words;
}

TEST_CASE("wrong pointers in a core end in a message, and spare the other fibers") {
  for (const Runtime& ruby : rubies()) {
    if (ruby.version != "debian" && ruby.version != "3.2" && ruby.version != "4.0") continue;
    const Scratch scratch;
    const std::string core = Scene(with_small_core(ruby)).write_core(scratch.path("core"));
    const std::vector<Word> pointers = pointers_in(read_file(core));
    const Descriptor file(open(core.c_str(), O_WRONLY | O_CLOEXEC));
    const auto put = [&](off_t offset, uint64_t value) {
      if (pwrite(file.number(), &value, 8, offset) != 8) FAIL("cannot write the core");
    };

    const std::string whole = biopsy({"fibers", "--core", core, "--json"}).out;
    int partly_listed = 0;
    std::mt19937_64 random(5);
    for (int round = 0; round < 25; ++round) {
      INFO(ruby.version, ", round ", round);
      std::vector<Word> changed(pointers.size() / (round % 2 == 0 ? 50 : 300));
      for (Word& word : changed) {
        word = pointers[random() % pointers.size()];
        const uint64_t wrong[] = {0, random(), word.value + 8,
                                  pointers[random() % pointers.size()].value};
        put(word.offset, wrong[random() % 4]);
      }
      const Outcome outcome = biopsy({"fibers", "--core", core, "--native", "--json"});
      if (outcome.exit_code == 0) {
        Json::parse(outcome.out);
        partly_listed += contains(outcome.out, "damaged") ? 1 : 0;
      } else {
        CHECK(outcome.exit_code == 1);
        CHECK_MESSAGE(outcome.err.starts_with("biopsy: "), outcome.err);
      }
      for (const Word& word : changed) put(word.offset, word.value);
    }
    CHECK(!contains(whole, "damaged"));
    CHECK(partly_listed > 0);
  }
}

}  // namespace
}  // namespace biopsy::test
