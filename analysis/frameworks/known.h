#pragma once

#include <string_view>

#include "fibers/serving.h"

// What each framework keeps where. A `function` is a frame's, and each way starts at that frame;
// see values.h. A version that keeps things elsewhere is left with its stack.
namespace biopsy::frameworks {

// A thread that takes requests runs its loop in `file`.
struct Server {
  Request::Kind kind;
  std::string_view file;
  std::string_view size;  // from its first frame in that file; without it, its threads are counted
  std::string_view queue;
};
inline constexpr Server kServers[] = {
    {Request::Kind::kHttp, "/puma/thread_pool.rb", "self @max", "self @todo"},
    {Request::Kind::kJob, "/sidekiq/processor.rb"},
};

// A thread that only waits in any of these files has nothing to do.
inline constexpr std::string_view kFilesOfServers[] = {"/lib/puma/",
                                                       "/sidekiq/cli.rb",
                                                       "/sidekiq/launcher.rb",
                                                       "/sidekiq/processor.rb",
                                                       "/sidekiq/scheduled.rb",
                                                       "/unicorn/http_server.rb",
                                                       "/pitchfork/http_server.rb",
                                                       "/webrick/server.rb",
                                                       "/lib/falcon/",
                                                       "/thin/server.rb",
                                                       "/phusion_passenger/request_handler"};

// The same, unless the application has called them.
inline constexpr std::string_view kFilesOfChores[] = {
    "/webrick/utils.rb",          "/executor/ruby_thread_pool_executor.rb",
    "/executor/timer_set.rb",     "/abstract/connection_pool.rb",
    "/connection_pool/reaper.rb",
};

// Where a request's threads are while they serve it, for a profile that has only frames.
inline constexpr std::string_view kSignsOfWork[] = {"#process_client", "Sidekiq::Processor#process",
                                                    "WEBrick::HTTPServer#service", "#run_task"};

struct Place {
  std::string_view function;
  std::string_view way;
};

// Each has an `env` until the body is sent. Any other server is known by the one that it passes.
inline constexpr std::string_view kCallersOfRack[] = {
    "Puma::Request#handle_request", "Rack::Handler::WEBrick#service",
    "Rackup::Handler::WEBrick#service", "Unicorn::HttpServer#process_client"};
inline constexpr std::string_view kClientSockets[] = {"puma.socket", "puma.socket @socket",
                                                      "unicorn.socket"};

// Each gives seconds by CLOCK_MONOTONIC.
inline constexpr Place kStartTimes[] = {
    {"Rack::Runtime#call", "start_time"},
    {"Rack::CommonLogger#call", "began_at"},
    {"Sidekiq::JobLogger#call", "start"},
};

// In milliseconds, from Rails 7.1 on, where its `name` is kJobEvent.
inline constexpr Place kEventStart{"ActiveSupport::Notifications::Instrumenter#instrument",
                                   "handle @groups * @event @time"};
inline constexpr std::string_view kJobEvent = "perform.active_job";

inline constexpr Place kAction{"ActionController::Metal#dispatch", "name"};
inline constexpr std::string_view kController = "action_controller.instance";
inline constexpr std::string_view kRoute = "sinatra.route";

inline constexpr Place kSidekiqJob{"Sidekiq::Processor#process", "job_hash"};
inline constexpr std::string_view kSidekiqWork[] = {
    "::Sidekiq ::Processor ::WORK_STATE @work_state",
    "::Sidekiq ::Processor ::WORKER_STATE @worker_state"};
inline constexpr std::string_view kActiveJob = "ActiveJob::Execution#perform_now";

inline constexpr Place kStatements[] = {
    {"ActiveRecord::ConnectionAdapters::AbstractAdapter#log", "sql"},
    {"Sequel::Database#log_connection_yield", "sql"},
    {"Mysql2::Client#query", "sql"},
    {"SQLite3::Database#execute", "sql"},
};
// They log and time a statement, which is no work of the database's.
inline constexpr std::string_view kSubscribers = "ActiveSupport::Notifications::Fanout";
inline constexpr std::string_view kDatabaseDrivers[] = {"PG::", "Mysql2::", "Trilogy", "SQLite3::"};

// Each of its entries is a statement that the request has run. From the frame of kStatements[0].
inline constexpr std::string_view kQueryCaches[] = {"self @query_cache @map", "self @query_cache"};

struct Client {
  std::string_view function;
  std::string_view host;
  std::string_view port;
};
inline constexpr Client kClients[] = {
    {"Net::HTTP#transport_request", "self @address", "self @port"},
    {"Net::HTTP#connect", "self @address", "self @port"},
};

// In each of these the receiver is a pool.
inline constexpr std::string_view kUsesOfPools[] = {
    "ConnectionPool#with",
    "ActiveRecord::ConnectionAdapters::ConnectionPool#with_connection",
};
inline constexpr std::string_view kWaitsForPools[] = {
    "ConnectionPool#checkout",
    "ActiveRecord::ConnectionAdapters::ConnectionPool#acquire_connection",
};

// From the top level to a list, and from each of its items to a pool.
inline constexpr std::pair<std::string_view, std::string_view> kListsOfPools[] = {
    {"::ConnectionPool ::INSTANCES", ""},
    {"::ActiveRecord ::ConnectionAdapters ::PoolConfig ::INSTANCES", "@pool"},
};

}  // namespace biopsy::frameworks
