#include "ruby/heap/listing/list_copy.h"

#include <cstring>

#include "ruby/heap/listing/graph_filler.h"

namespace biopsy::ruby {
namespace {

// Takes the lister's output. Code of the target's runs beside the lister, so that is untrusted too.
class Parts : public Sink {
 public:
  Parts(GraphFiller& filler, Monitor& monitor) : filler_(filler), monitor_(monitor) {}

  void write(std::string_view bytes) override {
    monitor_.progress("reading the heap", bytes_ += bytes.size(), 0);
    piece_.resize(bytes.size() / 8);
    bytes.copy(reinterpret_cast<char*>(piece_.data()), piece_.size() * 8);
    for (std::span<const uint64_t> rest = piece_; !rest.empty();) {
      Listed header;
      std::memcpy(static_cast<void*>(&header), take(rest, sizeof header / 8).data(), sizeof header);
      const std::string_view text(
          reinterpret_cast<const char*>(take(rest, (header.text_bytes + 7) / 8).data()),
          header.text_bytes);
      const std::span<const uint64_t> words = take(rest, header.words);
      if (header.part == Listed::Part::kMoreReferences) {
        last_words_.insert(last_words_.end(), words.begin(), words.end());
        continue;
      }
      finish();
      if (rest.empty()) {  // the next piece may have more of it
        last_ = header;
        last_text_ = text;
        last_words_.assign(words.begin(), words.end());
      } else {
        add(header, text, words);
      }
    }
  }

  void finish() {
    if (!last_) return;
    add(*last_, last_text_, last_words_);
    last_.reset();
    last_words_ = {};
  }

 private:
  [[noreturn]] static void refuse() {
    throw CopyFailed("the copy's list of its objects is damaged.");
  }

  static std::span<const uint64_t> take(std::span<const uint64_t>& rest, size_t words) {
    if (words > rest.size()) refuse();
    return std::exchange(rest, rest.subspan(words)).first(words);
  }

  void add(const Listed& header, std::string_view text, std::span<const uint64_t> words) {
    if (header.part == Listed::Part::kObject) return filler_.add_object(header, text, words);
    for (const uint64_t word : words) {
      filler_.add_root(text, Address(word), text == dump_format::kMachineStackRoot);
    }
  }

  GraphFiller& filler_;
  Monitor& monitor_;
  uint64_t bytes_ = 0;
  std::vector<uint64_t> piece_;
  std::optional<Listed> last_;
  std::string last_text_;
  std::vector<uint64_t> last_words_;
};

}  // namespace

Heap list_copy(Vm& vm, HeapView& view, const HeapColumns& columns, Monitor& monitor) {
  Copy& copy = vm.copy();
  GraphFiller filler(view, columns, ReferenceNames::Missing::kIgnored, monitor);
  Parts parts(filler, monitor);
  const auto function = [&](std::string_view name) { return vm.ruby().require(name).value(); };
  const ListingJob job{
      .format = view.format(),
      .data_type = static_cast<uint64_t>(view.layout().data_type),
      .text_bytes = columns.labels ? std::min<uint64_t>(columns.text_bytes, UINT8_MAX) : 0,
      .descriptor = static_cast<uint64_t>(copy.open_output(parts)),
      .buffer = copy.allocate(ListingJob::kBufferWords * 8).value(),
      .write = function("write"),
      .each_objects = function("rb_objspace_each_objects"),
      .reachable_from = function("rb_objspace_reachable_objects_from"),
      .reachable_from_root = function("rb_objspace_reachable_objects_from_root"),
      .memsize_of = function("rb_obj_memsize_of")};
  vm.protect(copy.place_code(lister_code()),
             {copy.place({reinterpret_cast<const char*>(&job), sizeof job}).value()});
  parts.finish();
  return filler.finish({});
}

}  // namespace biopsy::ruby
