#include "frameworks/request.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "frameworks/sql.h"

namespace biopsy::frameworks {
namespace {

constexpr size_t kLongestName = 200;

// What is read of a program that runs may be another value by now, so a name must look like one.
std::string checked(std::string text, std::string_view signs) {
  const auto fits = [&](unsigned char c) {
    return c > 127 || std::isalnum(c) != 0 || signs.find(static_cast<char>(c)) != signs.npos;
  };
  return text.size() <= kLongestName && std::ranges::all_of(text, fits) ? text : "";
}

std::optional<Duration> as_time(std::optional<double> count, double unit_in_seconds = 1) {
  constexpr double kLatest = 5e9;
  const double seconds = count.value_or(0) * unit_in_seconds;
  if (!(seconds > 0 && seconds < kLatest)) return std::nullopt;
  return Duration(static_cast<int64_t>(seconds * 1e9));
}

std::string action_in(Values& values, Value controller, Value action) {
  const std::string name = checked(values.text(action), "_?!");
  return name.empty() || !controller ? "" : values.class_name(controller) + "#" + name;
}

class Finder {
 public:
  Finder(Values& values, RequestDetail detail) : values_(values), detail_(detail) {}

  std::optional<FoundRequest> run(Calls calls) {
    const Calls all = calls;
    while (!calls.empty() && !starts_request(calls)) calls = calls.subspan(1);
    if (calls.empty()) calls = work_of_unknown_version(all);
    if (calls.empty()) return std::nullopt;

    found_.is_named = !request_.name.empty();
    if (!found_.is_named) name_after_stack(calls);
    for (const auto& [function, way] : kStartTimes) {
      const auto time = as_time(values_.number(at(calls, {function, way})));
      if (time && (!request_.started || time < request_.started)) request_.started = time;
    }
    for (const Call& call : request_.kind == Request::Kind::kJob ? all : Calls()) {
      if (request_.started || call.frame->function != kEventStart.function) continue;
      if (values_.text(values_.local(call, "name")) != kJobEvent) continue;
      request_.started = as_time(values_.number(follow(values_, call, kEventStart.way)), 1e-3);
    }
    request_.identity ^= request_.started.value_or(Duration()).count();
    add_statement(calls);
    if (detail_ >= RequestDetail::kMasked) add_host(calls);
    return std::move(found_);
  }

 private:
  Value at(Calls calls, const Place& place) {
    const Call* call = find_call(calls, place.function);
    return call != nullptr ? follow(values_, *call, place.way) : Value();
  }
  std::string text_at(Value from, std::string_view way) {
    return values_.text(follow(values_, from, way));
  }

  bool starts_request(Calls calls) {
    const Call& call = calls.front();
    const std::string& function = call.frame->function;
    if (function == kSidekiqJob.function) return read_sidekiq_job(calls);
    if (function == kActiveJob) return read_active_job(calls);
    if (std::ranges::count(kCallersOfRack, function) > 0)
      return read_http(calls, values_.local(call, "env"));
    if (!call.code) return false;
    const auto [name, value] = values_.first_parameter(call);
    const bool is_call = function.ends_with("#call") || function.ends_with(".call");
    return (name == "env" || is_call) && read_http(calls, value);
  }

  bool read_http(Calls calls, Value env) {
    std::string method = checked(text_at(env, "REQUEST_METHOD"), "-");
    if (method.empty()) return false;
    found_.env = env;
    request_.identity = env.value();
    if (const Call* dispatch = find_call(calls, kAction.function)) {
      request_.name = action_in(values_, dispatch->receiver, at(calls, kAction));
    }
    if (request_.name.empty()) request_.name = action_of(values_, env);
    for (const std::string_view way : kClientSockets) {
      if (!request_.socket) request_.socket = values_.descriptor(follow(values_, env, way));
    }
    if (detail_ < RequestDetail::kMasked) return true;

    request_.method = std::move(method);
    // Routers rewrite the two parts as they go.
    std::string path = text_at(env, "REQUEST_PATH");
    if (path.empty()) path = text_at(env, "SCRIPT_NAME") + text_at(env, "PATH_INFO");
    if (path.starts_with('/')) request_.path = path.substr(0, path.find_first_of("?#;"));
    const std::string query = detail_ == RequestDetail::kValues ? text_at(env, "QUERY_STRING") : "";
    if (!query.empty()) request_.path += "?" + query;
    return true;
  }

  bool read_sidekiq_job(Calls calls) {
    const Value job = at(calls, kSidekiqJob);
    if (!follow(values_, job, "class")) return false;
    const Value wrapped = follow(values_, job, "wrapped");
    if (const Call* inner = wrapped ? find_call(calls, kActiveJob) : nullptr) {
      read_active_job({inner, calls.data() + calls.size()});
    } else {
      add_arguments(follow(values_, job, wrapped ? "args * arguments" : "args"));
    }
    request_.kind = Request::Kind::kJob;
    request_.identity = job.value();
    request_.name = checked(wrapped ? values_.text(wrapped) : text_at(job, "class"), "_:");
    if (detail_ >= RequestDetail::kMasked) request_.job_id = checked(text_at(job, "jid"), "-_");
    if (!at(calls, kStartTimes[2])) add_wall_time(values_.local(calls.front(), "jobstr"));
    return true;
  }

  // What the dashboard shows, in whole seconds.
  void add_wall_time(Value payload) {
    for (const std::string_view way : kSidekiqWork) {
      for (const auto& [thread, work] : values_.entries(follow(values_, Value(), way))) {
        if (!payload || values_.entry(work, "payload") != payload) continue;
        const auto second = as_time(values_.number(values_.entry(work, "run_at")));
        if (second) request_.started_on_wall = *second + std::chrono::milliseconds(500);
      }
    }
  }

  bool read_active_job(Calls calls) {
    const Value job = calls.front().receiver;
    request_.kind = Request::Kind::kJob;
    request_.identity = job.value();
    request_.name = values_.class_name(job);
    if (detail_ >= RequestDetail::kMasked) request_.job_id = checked(text_at(job, "@job_id"), "-_");
    add_arguments(values_.field(job, "@arguments"));
    return true;
  }

  void add_arguments(Value list) {
    if (!list || detail_ < RequestDetail::kMasked) return;
    std::vector<std::string>& texts = request_.arguments.emplace();
    for (const Value each : values_.items(list)) {
      texts.push_back(detail_ == RequestDetail::kValues ? values_.inspect(each)
                                                        : values_.class_name(each));
    }
  }

  // A worker that runs the application's code serves something, whatever that is.
  Calls work_of_unknown_version(Calls calls) {
    const std::optional<Worker> worker = find_worker(calls);
    if (!worker) return {};
    const Calls inside(worker->loop, calls.data() + calls.size());
    if (std::ranges::none_of(inside, is_applications)) return {};
    request_.kind = worker->server->kind;
    return inside;
  }

  static bool is_applications(const Call& call) {
    return call.code && call.frame->origin == Frame::Origin::kUser;
  }

  void name_after_stack(Calls calls) {
    const auto call = std::ranges::find_if(calls, is_applications);
    if (call == calls.end()) return;
    const Frame& frame = *call->frame;
    request_.name = frame.function.find('#') != std::string::npos
                        ? frame.function
                        : fmt::format("{}:{}", base_name(frame.file), frame.line);
  }

  void add_statement(Calls calls) {
    for (const Place& place : kStatements) {
      const Call* call = find_call(calls, place.function);
      if (call == nullptr) continue;
      const auto is_subscribers = [](const Call& each) {
        return each.frame->function.starts_with(kSubscribers);
      };
      if (std::any_of(call, calls.data() + calls.size(), is_subscribers)) return;
      request_.is_in_database = true;
      if (detail_ < RequestDetail::kStatements) return;
      const Value statement = at(calls, place);
      request_.statement = statement + at(calls, {place.function, "binds"}).value();
      const std::string sql = values_.text(statement);
      if (is_sql(sql)) request_.sql = detail_ == RequestDetail::kValues ? sql : mask_sql(sql);
      return;
    }
    for (const std::string_view driver : kDatabaseDrivers) {
      const auto is_in_it = [&](const Call& call) {
        return call.frame->function.starts_with(driver);
      };
      if (std::ranges::any_of(calls.last(std::min<size_t>(calls.size(), 3)), is_in_it)) {
        request_.is_in_database = true;
      }
    }
  }

  void add_host(Calls calls) {
    for (const Client& client : kClients) {
      const std::string host =
          checked(values_.text(at(calls, {client.function, client.host})), ".-_:");
      const auto port = values_.number(at(calls, {client.function, client.port}));
      if (!host.empty() && port) request_.host = fmt::format("{}:{:.0f}", host, *port);
    }
  }

  Values& values_;
  RequestDetail detail_;
  FoundRequest found_;
  Request& request_ = found_.request;
};

}  // namespace

const Call* find_call(Calls calls, std::string_view function) {
  const auto found = std::ranges::find_if(
      calls, [&](const Call& call) { return call.frame->function == function; });
  return found != calls.end() ? &*found : nullptr;
}

// Puma's chores run in the same file, but not in a block of the pool's own.
std::optional<Worker> find_worker(Calls calls) {
  constexpr size_t kLatestLoop = 6;
  for (const Call& call : calls.first(std::min(calls.size(), kLatestLoop))) {
    for (const Server& server : kServers) {
      const bool is_chore = call.frame->function.find("Automaton") != std::string::npos;
      if (call.code && call.frame->file.ends_with(server.file) && !is_chore &&
          (server.size.empty() || &call == &calls.front())) {
        return Worker{&server, &call};
      }
    }
  }
  return std::nullopt;
}

std::optional<FoundRequest> find_request(Values& values, Calls calls, RequestDetail detail) {
  return Finder(values, detail).run(calls);
}

std::string action_of(Values& values, Value env) {
  if (const Value controller = values.entry(env, kController)) {
    return action_in(values, controller, values.field(controller, "@_action_name"));
  }
  return checked(values.text(values.entry(env, kRoute)), " /:*._-?");
}

}  // namespace biopsy::frameworks
