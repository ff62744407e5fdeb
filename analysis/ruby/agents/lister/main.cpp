// Lists every object of a copy, by the functions that ObjectSpace.dump_all calls, but in words and
// not in text. It is built alone, with no library and no data of its own.

#include "ruby/heap/listing/listed.h"

namespace biopsy::ruby {
namespace {

using Part = Listed::Part;

constexpr uint64_t kHeaderWords = sizeof(Listed) / 8;
constexpr uint64_t kMostTextWords = 32;

template <typename Result = uint64_t, typename... Arguments>
Result call(uint64_t function, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

struct Read {
  uint64_t operator()(uint64_t at) const { return *reinterpret_cast<const uint64_t*>(at); }
};

class Lister {
 public:
  explicit Lister(const ListingJob& job)
      : job_(job), buffer_(reinterpret_cast<uint64_t*>(job.buffer)) {}

  // The roots come first, while no address of the listing's own is on the stack.
  void run() {
    call<void>(job_.reachable_from_root, on_root, this);
    call<void>(job_.each_objects, on_slots, this);
    flush();
  }

 private:
  static void on_root(const char* name, uint64_t object, Lister* self) {
    if (name != self->root_) {
      uint64_t length = 0;
      while (length < UINT8_MAX && name[length] != 0) ++length;
      self->begin({.part = Part::kRoot});
      self->add_text(self->root_ = name, length);
    }
    self->make_room();
    self->add_word(object);
  }

  static int on_slots(uint64_t start, uint64_t end, uint64_t stride, Lister* self) {
    for (uint64_t object = start; object < end; object += stride) self->list(object, stride);
    return 0;
  }

  // The values are followed in step with the marking, which tells each reference's place.
  static void on_reference(uint64_t object, Lister* self) {
    self->make_room();
    slots::Cursor<Read>* cursor = self->cursor_;
    if (cursor == nullptr || cursor->value != object) return self->add_word(object);
    self->add_word(object | cursor->tag << slots::kTagShift);
    if (cursor->tag == slots::kValueOfSymbol) self->add_word(cursor->key);
    if (!cursor->advance()) self->cursor_ = nullptr;
  }

  void list(uint64_t object, uint64_t slot_bytes) {
    const Read read;
    const slots::Format& format = job_.format;
    const uint64_t flags = read(object);
    const uint64_t type = flags & slots::kTypeMask;
    if (type == 0 || type == slots::kMoved) return;
    if (type == slots::kZombie) return begin({.address = object, .flags = flags});

    const uint64_t bytes = call(job_.memsize_of, object);
    begin({.address = object, .flags = flags, .klass = read(object + 8), .bytes = bytes});
    if (type == slots::kString && !format.string_is_shared(flags)) {
      const slots::Bytes text = slots::bytes_of_string(format, object, flags, read);
      set_length(text.count);
      add_text(reinterpret_cast<const char*>(text.start),
               text.count < job_.text_bytes ? text.count : job_.text_bytes);
    } else if (type == slots::kArray) {
      set_length(slots::items_of_array(format, object, flags, read).count);
    } else if (type == slots::kHash) {
      set_length(slots::size_of_hash(format, object, flags, read));
    } else if (type == slots::kData) {
      open_->data_type = read(object + job_.data_type);
    }
    const uint64_t room =
        format.fields_are_outside(flags) ? bytes - slot_bytes : slot_bytes - slots::kBody;
    slots::Cursor cursor(format, slots::values_of(format, object, flags, room / 8, read), read);
    cursor_ = cursor.advance() ? &cursor : nullptr;
    call<void>(job_.reachable_from, object, on_reference, this);
    cursor_ = nullptr;
  }

  void set_length(uint64_t length) {
    open_->length = length < UINT32_MAX ? length : UINT32_MAX - 1;
  }

  void begin(const Listed& header) {
    if (used_ + kHeaderWords + kMostTextWords + 2 > ListingJob::kBufferWords) flush();
    open_ = reinterpret_cast<Listed*>(buffer_ + used_);
    *open_ = header;
    used_ += kHeaderWords;
  }

  void add_text(const char* text, uint64_t bytes) {
    auto* out = reinterpret_cast<char*>(buffer_ + used_);
    uint64_t at = 0;
    for (; at + 8 <= bytes; at += 8) __builtin_memcpy(out + at, text + at, 8);
    for (; at < bytes; ++at) out[at] = text[at];
    open_->text_bytes = bytes;
    used_ += (bytes + 7) / 8;
  }

  void make_room() {
    if (used_ + 2 > ListingJob::kBufferWords) begin({.part = Part::kMoreReferences});
  }

  void add_word(uint64_t word) {
    buffer_[used_++] = word;
    ++open_->words;
  }

  void flush() {
    call(job_.write, job_.descriptor, buffer_, used_ * 8);
    used_ = 0;
  }

  const ListingJob& job_;
  uint64_t* buffer_;
  uint64_t used_ = 0;
  Listed* open_ = nullptr;
  const char* root_ = nullptr;
  slots::Cursor<Read>* cursor_ = nullptr;
};

}  // namespace

extern "C" [[gnu::section(".text.entry")]] uint64_t list_heap(const ListingJob* job) {
  Lister(*job).run();
  return 0;
}

}  // namespace biopsy::ruby
