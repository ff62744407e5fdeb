#include "frameworks/serving.h"

#include <algorithm>
#include <set>

namespace biopsy::frameworks {
namespace {

uint64_t count_at(Values& values, Value value) {
  constexpr double kMost = 1e9;
  return static_cast<uint64_t>(std::clamp(values.number(value).value_or(0), 0.0, kMost));
}

std::set<Value> find_pools(Values& values, const std::vector<Task>& tasks) {
  std::set<Value> pools;
  const auto add_receivers = [&](const Task& task, const auto& functions) {
    for (const Call& call : task.calls) {
      if (std::ranges::count(functions, call.frame->function) > 0) pools.insert(call.receiver);
    }
  };
  for (const Task& task : tasks) {
    add_receivers(task, kUsesOfPools);
    add_receivers(task, kWaitsForPools);
  }
  for (const auto& [list, way] : kListsOfPools) {
    for (const Value item : values.items(follow(values, Value(), list))) {
      pools.insert(follow(values, item, way));
    }
  }
  return pools;
}

// Of the connection_pool gem. A fiber keeps the connection that it has under the pool's key.
void read_plain_pool(Values& values, const std::vector<Task>& tasks, Pool& pool) {
  const Value stack = values.field(pool.object, "@available");
  pool.size = count_at(values, values.field(stack, "@max"));
  const uint64_t made = count_at(values, values.field(stack, "@created"));
  pool.in_use = made - std::min(made, values.length(values.field(stack, "@que")));
  const Value key = values.field(pool.object, "@key");
  for (const Task& task : tasks) {
    const auto has_one = [&](Address locals) { return bool{values.fiber_local(locals, key)}; };
    if (std::ranges::any_of(task.locals, has_one)) pool.holders.push_back(task.id);
  }
  pool.name = values.name_of(pool.object, values.field(stack, "@create_block"));
}

void read_database_pool(Values& values, const std::vector<Task>& tasks, Pool& pool) {
  for (const std::string_view field : {"@size", "@max_connections"}) {
    pool.size += count_at(values, values.field(pool.object, field));
  }
  pool.name = "ActiveRecord " + values.text(follow(values, pool.object, "@db_config @name"));
  for (const Value connection : values.items(values.field(pool.object, "@connections"))) {
    const Value owner = values.field(connection, "@owner");
    if (!owner) continue;
    ++pool.in_use;
    const auto holder = std::ranges::find_if(
        tasks, [&](const Task& task) { return std::ranges::count(task.objects, owner) > 0; });
    if (holder != tasks.end()) pool.holders.push_back(holder->id);
  }
}

Pool read_pool(Values& values, const std::vector<Task>& tasks, Value object) {
  Pool pool{.object = object};
  if (values.field(object, "@connections")) {
    read_database_pool(values, tasks, pool);
  } else if (values.field(object, "@key")) {
    read_plain_pool(values, tasks, pool);
  }
  const auto is_wait = [&](const Call& call) {
    return call.receiver == object && std::ranges::count(kWaitsForPools, call.frame->function) > 0;
  };
  for (const Task& task : tasks) {
    if (task.waits_on_condition && std::ranges::any_of(task.calls, is_wait)) {
      pool.waiters.push_back(task.id);
    }
  }
  return pool;
}

}  // namespace

Serving find_serving(Values& values, const std::vector<Task>& tasks, RequestDetail detail) {
  Serving serving;
  std::set<Value> thread_pools;
  for (const Task& task : tasks) {
    std::optional<FoundRequest> found = find_request(values, task.calls, detail);
    if (found) {
      found->request.fiber = task.id;
      serving.requests.push_back(std::move(found->request));
    }
    const auto is_servers = [](const Call& call) {
      return std::ranges::any_of(kFilesOfServers, [&](std::string_view part) {
        return call.frame->file.find(part) != std::string::npos;
      });
    };
    serving.is_server = serving.is_server || found || std::ranges::any_of(task.calls, is_servers);

    const std::optional<Worker> worker = find_worker(task.calls);
    if (!worker) continue;
    Workers& workers = serving.workers ? *serving.workers : serving.workers.emplace();
    const Server& server = *worker->server;
    if (found) workers.busy.push_back(task.id);
    const uint64_t size = count_at(values, follow(values, *worker->loop, server.size));
    if (size == 0) {
      ++workers.size;
    } else if (thread_pools.insert(worker->loop->receiver).second) {
      workers.size += size;
      workers.queued += values.length(follow(values, *worker->loop, server.queue));
    }
  }
  if (!serving.is_server && detail < RequestDetail::kMasked) return serving;
  for (const Value object : find_pools(values, tasks)) {
    if (Pool pool = read_pool(values, tasks, object); pool.size > 0) {
      serving.pools.push_back(std::move(pool));
    }
  }
  return serving;
}

}  // namespace biopsy::frameworks
