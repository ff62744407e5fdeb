#include "attach/budgets/headroom.h"

#include <doctest/doctest.h>

#include <filesystem>

#include "support/environment.h"

namespace biopsy::test {
namespace {

// A /proc in which process 7 is in the cgroup `path`.
struct FakeProc : Scratch {
  explicit FakeProc(const std::string& line) {
    put("meminfo", "MemTotal: 9000 kB\nMemAvailable: 8000 kB\n");
    put("7/cgroup", line + "\n");
  }

  void put(const std::string& name, const std::string& content) const {
    std::filesystem::create_directories(std::filesystem::path(path(name)).parent_path());
    write(name, content);
  }
};

TEST_CASE("headroom is the least of the machine's and of every cgroup's above the process") {
  const FakeProc fake("0::/pods/shop/app");
  fake.put("self/mountinfo", "30 20 0:26 /pods /sys rw shared:4 - cgroup2 cgroup2 rw\n");
  for (const std::string folder : {"", "/shop", "/shop/app"}) {
    fake.put("self/root/sys" + folder + "/cgroup.procs", "");
  }
  fake.put("self/root/sys/shop/app/memory.max", "max\n");
  const Headroom headroom(7, fake.path());
  CHECK(headroom.read().bytes == 8000 * 1024);

  fake.put("self/root/sys/shop/memory.max", "5000\n");
  fake.put("self/root/sys/shop/memory.current", "4500\n");
  fake.put("self/root/sys/shop/memory.stat", "anon 4000\nactive_file 100\ninactive_file 200\n");
  CHECK(headroom.read().bytes == 800);
  CHECK(headroom.read().where == "in its cgroup /pods/shop");

  fake.put("self/root/sys/shop/memory.high", "4900\n");
  CHECK(headroom.read().bytes == 700);
  fake.put("self/root/sys/shop/memory.stat", "active_file 300\nfile_mapped 50\nfile_dirty 20\n");
  CHECK(headroom.read().bytes == 630);
}

TEST_CASE("from a sidecar, the limit is read through the target's own mount") {
  const FakeProc fake("4:memory:/../app");
  fake.put("self/mountinfo", "30 20 0:26 / /sys rw - cgroup cgroup rw,memory\n");
  CHECK(Headroom(7, fake.path()).cgroups().is_hidden);

  fake.put("7/mountinfo", "31 20 0:26 /../app /sys rw - cgroup cgroup rw,memory\n");
  fake.put("7/root/sys/cgroup.procs", "7\n");
  fake.put("7/root/sys/memory.usage_in_bytes", "4000\n");
  fake.put("7/root/sys/memory.stat", "hierarchical_memory_limit 5000\ntotal_active_file 10\n");
  CHECK(Headroom(7, fake.path()).read().bytes == 1010);
}

}  // namespace
}  // namespace biopsy::test
