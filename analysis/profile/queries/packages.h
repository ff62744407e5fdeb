#pragma once

#include <string>
#include <vector>

#include "profile/profile.h"

namespace biopsy {

inline constexpr char kApplication[] = "application";
inline constexpr char kStandardLibrary[] = "standard library";
inline constexpr char kCollection[] = "garbage collection";
inline constexpr char kNativeCode[] = "native code";

// A gem, a shard, a Python or npm package, or one of the first three above. Empty for native code.
std::string package_of(const Frame& frame);

struct PackageShare {
  std::string package;
  double self = 0;
  double total = 0;  // with whatever its code calls
};

struct MethodShare {
  std::string name;
  std::string file;
  double own = 0;    // with the libraries' code that it calls
  double total = 0;  // with the application's other methods too
};

// In the first measure, the largest `own` first. A block's time is its method's.
std::vector<MethodShare> application_methods(const Profile& profile);

// Native code works for whoever calls it, so its time is that caller's package's.
class Packages {
 public:
  explicit Packages(const Profile& profile);

  // Of the innermost frame.
  const std::string& of(StackId stack) const { return names_[by_stack_[stack]]; }

  // In the first measure, the largest `self` first.
  std::vector<PackageShare> shares() const;

 private:
  const Profile& profile_;
  std::vector<std::string> names_{kNativeCode};
  std::vector<uint32_t> by_stack_;
};

}  // namespace biopsy
