#include "crystal/symbols/demangle.h"

#include <doctest/doctest.h>

#include <ostream>

using biopsy::crystal::demangle;

TEST_CASE("methods read as in the source") {
  CHECK(demangle("*work<Int32, Channel(Int32)>:(Int32 | Nil)") == "work");
  CHECK(demangle("*Fiber#run:(IO::FileDescriptor | Nil)") == "Fiber#run");
  CHECK(demangle("*Crystal::Scheduler::sleep<Time::Span>:Nil") == "Crystal::Scheduler.sleep");
  CHECK(demangle("*IO::FileDescriptor+@IO#gets:(String | Nil)") == "IO::FileDescriptor#gets");
  CHECK(demangle("*Hash(Thread, Crystal::Event)@Hash(K, V)::new:Hash(Thread, Crystal::Event)") ==
        "Hash(Thread, Crystal::Event).new");
  CHECK(demangle("*Fiber#next=<(Fiber | Nil)>:(Fiber | Nil)") == "Fiber#next=");
  CHECK(demangle("*IO::FileDescriptor+") == "a method of IO::FileDescriptor");
  CHECK(demangle("*/app/a.cr::Job#run:Nil") == "Job#run");
}

TEST_CASE("operators are told from argument lists") {
  CHECK(demangle("*Deque(Fiber)@Deque(T)#<<<Fiber>:Deque(Fiber)") == "Deque(Fiber)#<<");
  CHECK(demangle("*Time@Comparable(T)#<<Time>:Bool") == "Time#<");
  CHECK(demangle("*Time@Comparable(T)#<=<Time>:Bool") == "Time#<=");
  CHECK(demangle("*Time#<=><Time>:Int32") == "Time#<=>");
  CHECK(demangle("*String#[]?<Int32>:(Char | Nil)") == "String#[]?");
}

TEST_CASE("blocks are arrows, and other symbols stay as they are") {
  CHECK(demangle("~proc2Proc(Nil)@/app/main.cr:13") == "->");
  for (const char* symbol : {"epoll_wait", "__crystal_main", "", "*", "*A@"}) {
    CHECK(demangle(symbol) == symbol);
  }
}
