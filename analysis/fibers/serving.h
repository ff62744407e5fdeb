#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "base/duration.h"

// What a server's fibers are doing for whom. Empty strings mean "unknown".
namespace biopsy {

// How much of it to read. The program's own values are read only where they were asked for.
enum class RequestDetail : uint8_t {
  kNone,
  kNames,       // of the action or the job's class
  kStatements,  // also SQL with no literals
  kMasked,      // also a path with no query, and arguments by their types
  kValues,
};

struct Request {
  enum class Kind : uint8_t { kHttp, kJob };

  Address fiber;
  Kind kind = Kind::kHttp;
  std::string name;
  std::string method;
  std::string path;
  std::string job_id;
  std::optional<std::vector<std::string>> arguments;
  uint64_t identity = 0;  // differs from that of the fiber's next request

  // Whichever of these is known tells its age.
  std::optional<Duration> started;          // by CLOCK_MONOTONIC
  std::optional<Duration> started_on_wall;  // since 1970
  std::optional<int> socket;                // the client's

  Duration age{};
  bool age_is_least = true;

  bool has_ended = false;  // before it could be read
  bool is_in_database = false;
  std::string sql;
  Address statement;  // differs from that of the next run of the same SQL
  std::string host;   // that it is talking to, as the program named it
  std::string peer;   // of the socket that it waits for
};

// Of connections.
struct Pool {
  Address object;
  std::string name;
  uint64_t size = 0;
  uint64_t in_use = 0;
  std::vector<Address> holders;  // fibers
  std::vector<Address> waiters;
};

// A server's threads that take one request each.
struct Workers {
  uint64_t size = 0;
  uint64_t queued = 0;  // requests that it has accepted, and that no worker has taken
  std::vector<Address> busy;
};

// Connections that the kernel has accepted, and the process has not.
struct ListenQueue {
  std::string address;
  uint64_t length = 0;
  uint64_t limit = 0;
};

struct Serving {
  std::vector<Request> requests;
  std::vector<Pool> pools;
  std::optional<Workers> workers;
  std::optional<std::vector<ListenQueue>> listeners;
  std::optional<Duration> now;  // by CLOCK_MONOTONIC, at the stop
  bool is_server = false;       // of a kind that is known, even if it is idle
  std::vector<std::string> notes;
};

}  // namespace biopsy
