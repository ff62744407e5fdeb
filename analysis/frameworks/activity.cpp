#include "frameworks/activity.h"

#include <algorithm>

#include "frameworks/sql.h"
#include "profile/queries/packages.h"

namespace biopsy::frameworks {
namespace {

bool has_any(std::string_view text, const auto& parts) {
  return std::ranges::any_of(parts,
                             [&](std::string_view part) { return text.find(part) != text.npos; });
}

bool is_wait(std::string_view function) {
  constexpr std::string_view kWaits[] = {"sleep", "select", "wait",  "wait_readable",
                                         "pop",   "join",   "value", "read",
                                         "gets",  "accept", "wait2", "waitpid2"};
  return std::ranges::count(kWaits, function.substr(function.find_last_of("#.") + 1)) > 0;
}

}  // namespace

std::string_view activity_of_wait(Values& values, Calls calls, const Request& request) {
  constexpr std::string_view kLocks[] = {"Mutex#", "Monitor#", "File#flock"};
  constexpr std::string_view kOfNetwork[] = {"Socket", "Addrinfo", "IO.select", "Kernel#select"};
  const Call& innermost = calls.back();
  const std::string& function = innermost.frame->function;
  if (has_any(function, kLocks)) return kLockActivity;
  if (request.is_in_database) return kDatabaseActivity;
  const bool is_network =
      has_any(function, kOfNetwork) ||
      (function.starts_with("IO#") &&
       values.class_name(innermost.receiver).find("Socket") != std::string::npos);
  return is_network ? kNetworkActivity : kOtherActivity;
}

// A key is a statement, or a statement and its binds. Up to Rails 7.0 it leads to one more map, by
// the binds.
std::map<std::string, uint64_t> count_statements(Values& values, Calls calls) {
  std::map<std::string, uint64_t> counts;
  const Call* call = find_call(calls, kStatements[0].function);
  for (const std::string_view way : kQueryCaches) {
    if (call == nullptr || !counts.empty()) break;
    for (const auto& [key, results] : values.entries(follow(values, *call, way))) {
      std::string sql = values.text(key);
      if (sql.empty()) sql = values.text(follow(values, key, "*"));
      if (is_sql(sql)) counts[mask_sql(sql)] += std::max<uint64_t>(values.length(results), 1);
    }
  }
  return counts;
}

// The script that starts a server is the application's too, so only its frames further in count.
std::vector<bool> find_idle_stacks(const Profile& profile) {
  enum class Role : uint8_t { kNone, kInApplication, kInServer, kAtWork };
  struct Facts {
    bool is_servers, is_chore, is_sign_of_work, is_applications, is_wait;
  };
  std::vector<Facts> facts;
  for (FrameId id = 0; id < profile.frame_count(); ++id) {
    const Frame& frame = profile.frame(id);
    facts.push_back({has_any(frame.file, kFilesOfServers), has_any(frame.file, kFilesOfChores),
                     std::ranges::any_of(kSignsOfWork,
                                         [&](auto sign) { return frame.function.ends_with(sign); }),
                     package_of(frame) == kApplication,
                     frame.file.empty() && is_wait(frame.function)});
  }
  std::vector<Role> roles(profile.stack_count());
  std::vector<bool> idle(profile.stack_count());
  for (StackId stack = 1; stack < profile.stack_count(); ++stack) {
    const Facts& top = facts[profile.top_of(stack)];
    Role& role = roles[stack] = roles[profile.caller_of(stack)];
    if (top.is_sign_of_work || (role == Role::kInServer && top.is_applications)) {
      role = Role::kAtWork;
    } else if ((role != Role::kAtWork && top.is_servers) || (role == Role::kNone && top.is_chore)) {
      role = Role::kInServer;
    } else if (role == Role::kNone && top.is_applications) {
      role = Role::kInApplication;
    }
    idle[stack] = role == Role::kInServer && top.is_wait;
  }
  return idle;
}

}  // namespace biopsy::frameworks
