#pragma once

#include <map>

#include "attach/procfs/regular_file.h"
#include "attach/targets/core_file.h"
#include "commands/cli/front_end.h"
#include "target/crash/death.h"

namespace biopsy {

// A process as a core file has it. Code and constants, which a core leaves out, are read from the
// files that it names, if those are still the same. A thread that died in the handler of a fault is
// given as it was at the fault, so that readers find it on its own stack.
class CoreTarget : public Target, public RecordedProcess {
 public:
  CoreTarget(const CoreFiles& files, Monitor& monitor);

  size_t read_some(Address address, std::span<std::byte> into) const override;
  std::string name() const override { return "core " + path_; }
  Processor processor() const override { return core_.processor; }
  bool is_live() const override { return false; }
  std::vector<Mapping> mappings() const override { return mappings_; }
  Address entry_point() const override { return core_.entry_point; }
  Descriptor open_mapped_file(const Mapping& mapping) const override;
  Descriptor open_path(const std::string& path) const override;
  Duration while_stopped(
      const std::function<void(const std::vector<Thread>&)>& take_sample) override;
  bool let_run(Duration /*duration*/, Monitor& /*monitor*/) override { refuse(); }
  std::unique_ptr<Copy> make_copy(Monitor& /*monitor*/) override { refuse(); }
  Clearance check_intrusion(Intrusion /*intrusion*/) override { refuse(); }
  std::unique_ptr<Injector> open_injector(Monitor& /*monitor*/) override { refuse(); }

  int pid() const override { return core_.pid; }
  std::string title() const override { return core_.command_line; }
  bool lacks_libraries() const override { return lacks_libraries_; }
  const Death* death() const override { return death_ ? &*death_ : nullptr; }

 private:
  [[noreturn]] void refuse() const;
  const CoreFile::Segment* segment_at(Address address) const;
  size_t read_piece(Address address, std::span<std::byte> into) const;
  bool is_the_mapped_file(const Descriptor& file, const Mapping& first) const;
  void open_files(const CoreFiles& given, Monitor& monitor);
  void list_mappings();
  void find_death();

  std::string path_;
  Descriptor sysroot_;
  CoreFile core_;
  std::map<std::string, Descriptor> files_;  // by the path in the core
  std::vector<Mapping> mappings_;
  std::optional<Death> death_;
  bool lacks_libraries_ = false;
};

}  // namespace biopsy
