#pragma once

#include <string_view>
#include <vector>

#include "runtime/runtime_build.h"
#include "target/target.h"

namespace biopsy {

// One language's processes. A class that derives from this also derives from each ability that it
// has: HeapReader, TracingSwitch, and those of abilities.h.
class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual std::string_view name() const = 0;

  // Neither stops the target.
  virtual bool recognizes(const Target& target) const = 0;
  virtual RuntimeBuild identify(const Target& target) const {
    return {.code = target.entry_point()};
  }

  template <typename Ability>
  const Ability* find() const {
    return dynamic_cast<const Ability*>(this);
  }

  template <typename Ability>
  const Ability& require(const Target& target) const {
    if (const Ability* ability = find<Ability>()) return *ability;
    throw unsupported(target, Ability::kJob, Ability::kInstead);
  }

 private:
  Error unsupported(const Target& target, std::string_view job, std::string_view instead) const;
};

// An ability says what it is for in kJob, and may say what to do without it.
struct AbilityTexts {
  static constexpr std::string_view kInstead = "See `biopsy help` for what each command works on.";
};

// The runtimes that a session knows, which must outlive it.
class Runtimes {
 public:
  Runtimes with(const Runtime& runtime) const;

  // For a process that is none of them, the one gives null and the other throws an Error.
  const Runtime* find(const Target& target) const;
  const Runtime& detect(const Target& target) const;

  // For a job that has no target.
  template <typename Ability>
  const Ability& any() const {
    for (const Runtime* runtime : all_) {
      if (const Ability* ability = runtime->find<Ability>()) return *ability;
    }
    throw Error("this biopsy cannot " + std::string(Ability::kJob) + ".");
  }

 private:
  std::vector<const Runtime*> all_;
};

}  // namespace biopsy
