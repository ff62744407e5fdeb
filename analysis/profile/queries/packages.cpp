#include "profile/queries/packages.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/text.h"
#include "profile/recording.h"
#include "profile/walk.h"

namespace biopsy {
namespace {

using Parts = std::span<const std::string_view>;

bool starts_with_digit(std::string_view text) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) != 0;
}

// "rack-2.2.6", "nokogiri-1.16.0-x86_64-linux", or from git "rails-0f1d9e3a7b2c".
std::optional<std::string_view> gem_in(std::string_view folder) {
  constexpr size_t kCommitDigits = 12;
  for (size_t dash = folder.find('-'); dash != folder.npos; dash = folder.find('-', dash + 1)) {
    const std::string_view rest = folder.substr(dash + 1);
    const bool is_version =
        starts_with_digit(rest) && rest.find_first_not_of("0123456789") == rest.find('.');
    const bool is_commit =
        rest.size() == kCommitDigits && rest.find_first_not_of("0123456789abcdef") == rest.npos;
    if (is_version || is_commit) return folder.substr(0, dash);
  }
  return std::nullopt;
}

std::string stem_of(std::string_view name) {
  return std::string(name.substr(0, name.find('.')));
}

// Whether `parts` starts with a folder that holds packages, and if so the package.
std::optional<std::string> package_under(Parts parts) {
  const std::string_view folder = parts[0];
  const std::string_view next = parts[1];
  if (folder == "gems" && parts.size() > 2) {
    if (const auto gem = gem_in(next)) return std::string(*gem);
  }
  if (folder == "vendor_ruby" || folder == "site_ruby") {
    const std::string name = stem_of(starts_with_digit(next) && parts.size() > 2 ? parts[2] : next);
    return name == "rubygems" ? kStandardLibrary : name;
  }
  if (folder == "site-packages" || folder == "dist-packages") return stem_of(next);
  if (folder == "node_modules") {
    const bool is_scoped = next.starts_with('@') && parts.size() > 2;
    return std::string(next) + (is_scoped ? "/" + std::string(parts[2]) : "");
  }
  if (parts.back().ends_with("cr")) {
    const bool is_compilers = (folder == "crystal" && (next == "src" || next == "lib")) ||
                              (folder == "lib" && next == "crystal");
    if (is_compilers) return kStandardLibrary;
    if (folder == "lib" && parts.size() > 3 && parts[2] == "src") return std::string(next);
  }
  if (folder == "ruby" && starts_with_digit(next) && next.ends_with(".0") && parts.size() > 2 &&
      parts[2] != "bin") {
    return kStandardLibrary;
  }
  if (folder == "lib" && next.starts_with("python3")) return kStandardLibrary;
  return std::nullopt;
}

}  // namespace

std::string package_of(const Frame& frame) {
  if (frame.function == kCollectorFrame.function) return kCollection;
  // Ruby does not say who evaluated such code, so it counts for its caller too.
  if (frame.origin == Frame::Origin::kNative || frame.file == "(eval)") return {};
  // Vernier shortens paths to "gem:rack-3.0.8:lib/rack.rb" and "rubylib:3.3.0:set.rb".
  if (frame.file.starts_with("gem:")) {
    if (const auto gem = gem_in(std::string_view(frame.file).substr(4))) return std::string(*gem);
  }
  const std::vector<std::string_view> parts = split(frame.file, '/');
  // The innermost folder counts: gems lie below Ruby's own, and packages inside packages.
  for (size_t index = parts.size(); index-- > 1;) {
    const std::optional<std::string> package = package_under(Parts(parts).subspan(index - 1));
    if (!package) continue;
    if (frame.origin == Frame::Origin::kStandardLibrary && frame.file.ends_with(".cr")) break;
    return *package;
  }
  for (const std::string_view built_in : {"<internal:", "rubylib:", "<frozen ", "node:"}) {
    if (frame.file.starts_with(built_in)) return kStandardLibrary;
  }
  return frame.origin == Frame::Origin::kStandardLibrary ? kStandardLibrary : kApplication;
}

std::vector<MethodShare> application_methods(const Profile& profile) {
  std::vector<MethodShare> methods(1);  // the first stands for none
  std::map<std::pair<std::string, std::string>, uint32_t> ids;
  std::vector<uint32_t> by_frame(profile.frame_count());
  for (FrameId id = 0; id < profile.frame_count(); ++id) {
    const Frame& frame = profile.frame(id);
    if (package_of(frame) != kApplication || frame.function.empty()) continue;
    std::string name = frame.function;
    if (name.starts_with("block ") && name.find(" in ") != name.npos)
      name.erase(0, name.find(" in ") + 4);
    const auto [entry, is_new] = ids.try_emplace({name, frame.file}, methods.size());
    if (is_new) methods.push_back({name, frame.file});
    by_frame[id] = entry->second;
  }
  const std::vector<double> totals = profile.totals(0);
  std::vector<uint32_t> by_stack(profile.stack_count());
  std::vector<uint32_t> open(methods.size());
  walk_stacks(
      profile,
      [&](StackId stack) {
        const uint32_t own = by_frame[profile.top_of(stack)];
        const uint32_t id = by_stack[stack] = own != 0 ? own : by_stack[profile.caller_of(stack)];
        methods[id].own += profile.values(stack)[0];
        if (open[id]++ == 0) methods[id].total += totals[stack];
      },
      [&](StackId stack) { --open[by_stack[stack]]; });
  methods.erase(methods.begin());
  std::erase_if(methods, [](const MethodShare& each) { return each.own <= 0; });
  std::ranges::stable_sort(methods, std::greater(), &MethodShare::own);
  return methods;
}

Packages::Packages(const Profile& profile) : profile_(profile), by_stack_(profile.stack_count()) {
  std::map<std::string, uint32_t> ids{{"", 0}};
  std::vector<uint32_t> by_frame;
  for (FrameId frame = 0; frame < profile.frame_count(); ++frame) {
    const auto [entry, is_new] = ids.try_emplace(package_of(profile.frame(frame)), names_.size());
    if (is_new) names_.push_back(entry->first);
    by_frame.push_back(entry->second);
  }
  for (StackId stack = 1; stack < profile.stack_count(); ++stack) {
    const uint32_t own = by_frame[profile.top_of(stack)];
    by_stack_[stack] = own != 0 ? own : by_stack_[profile.caller_of(stack)];
  }
}

std::vector<PackageShare> Packages::shares() const {
  std::vector<PackageShare> shares;
  for (const std::string& name : names_) shares.push_back({name});
  const std::vector<double> totals = profile_.totals(0);
  std::vector<uint32_t> open(names_.size());
  walk_stacks(
      profile_,
      [&](StackId stack) {
        PackageShare& share = shares[by_stack_[stack]];
        share.self += profile_.values(stack)[0];
        if (open[by_stack_[stack]]++ == 0) share.total += totals[stack];
      },
      [&](StackId stack) { --open[by_stack_[stack]]; });
  shares[0].total = shares[0].self;  // a C `main` has not caused all that it calls
  std::erase_if(shares, [](const PackageShare& share) { return share.total <= 0; });
  std::ranges::stable_sort(shares, std::greater(), [](const PackageShare& share) {
    return std::pair(share.self, share.total);
  });
  return shares;
}

}  // namespace biopsy
