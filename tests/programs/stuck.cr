# One scene for each verdict. It compiles on every supported release, and prints "ready" once set.
#
#   stuck scene [SLEEPERS]   fibers that are stuck, among healthy ones that wait in every way
#   stuck healthy [SLEEPERS] the healthy ones alone
#   stuck hog                a fiber that never yields, with another queued behind it
#   stuck crowd SLEEPERS     sleepers alone
require "socket"

class Shared
  class_getter mailbox = Channel(Int32).new
  class_getter other_mailbox = Channel(Int32).new
  class_getter full = Channel(Int32).new(2)
  class_getter lock = Mutex.new
  class_getter sockets = [] of Socket
  @@locked = Atomic(Int32).new(0)
  @@turns = Atomic(Int64).new(0)

  def self.wait_until_both_hold_a_lock
    @@locked.add(1)
    while @@locked.get < 2
      sleep 1.millisecond
    end
  end

  def self.count_turn
    @@turns.add(1)
  end
end

def say(what, object)
  STDOUT << "#{what} 0x#{object.object_id.to_s(16)}\n"
end

@[NoInline]
def lock_both(first, second)
  first.lock
  Shared.wait_until_both_hold_a_lock
  second.lock # the second lock
end

@[NoInline]
def start_deadlock
  a, b = Mutex.new, Mutex.new
  say "mutex-of-left", a
  say "mutex-of-right", b
  spawn(name: "left") { lock_both(a, b) }
  spawn(name: "right") { lock_both(b, a) }
end

@[NoInline]
def start_stuck
  start_deadlock
  spawn(name: "orphan") { Channel(Int32).new.receive } # the orphan
  spawn(name: "spinner") { loop { Fiber.yield } }      # the spinning
end

@[NoInline]
def start_reader
  server = Socket.tcp(Socket::Family::INET)
  server.bind(Socket::IPAddress.new("127.0.0.1", 0))
  server.listen
  address = uninitialized LibC::SockaddrIn
  size = LibC::SocklenT.new(sizeof(LibC::SockaddrIn))
  LibC.getsockname(server.fd, pointerof(address).as(LibC::Sockaddr*), pointerof(size))
  port = (address.sin_port >> 8 | address.sin_port << 8).to_i
  client = Socket.tcp(Socket::Family::INET)
  client.connect(Socket::IPAddress.new("127.0.0.1", port))
  Shared.sockets << server << client << server.accept
  STDOUT << "port #{port}\nreader-fd #{client.fd}\nacceptor-fd #{server.fd}\n"
  spawn(name: "reader") { client.read_byte } # the read
  spawn(name: "acceptor") { server.accept }
end

@[NoInline]
def start_selects
  spawn(name: "select") do
    select
    when Shared.other_mailbox.receive
    when Channel(Int32).new.receive
    end
  end
  spawn(name: "timed select") do
    select
    when Channel(Int32).new.receive
    when timeout(2000.seconds)
    end
  end
end

@[NoInline]
def start_healthy
  say "mailbox", Shared.mailbox
  say "full", Shared.full
  say "lock", Shared.lock
  start_reader
  start_selects
  spawn(name: "receiver") { Shared.mailbox.receive } # the receive
  spawn(name: "second receiver") { Shared.mailbox.receive? }
  spawn(name: "sender") { 3.times { |item| Shared.full.send(item) } }
  spawn(name: "holder") do
    Shared.lock.synchronize do
      spawn(name: "locker") { Shared.lock.synchronize { } }
      sleep 3000.seconds
    end
  end
  spawn(name: "forever") { sleep }
  {% if compare_versions(Crystal::VERSION, "1.21.0") >= 0 && !flag?(:preview_mt) && !flag?(:without_mt) %}
    pool = Fiber::ExecutionContext::Parallel.new("pool", 2)
    pool.spawn(name: "pooled") { sleep 4000.seconds }
    Fiber::ExecutionContext::Isolated.new("isolated") { sleep 5000.seconds }
  {% end %}
end

@[NoInline]
def start_sleepers(count)
  count.times { spawn(name: "sleeper") { sleep 1000.seconds } } # the sleepers
end

@[NoInline]
def hog
  {% if flag?(:preview_mt) %}
    spawn(name: "queued", same_thread: true) { }
  {% else %}
    spawn(name: "queued") { }
  {% end %}
  STDOUT << "ready\n"
  STDOUT.flush
  loop { Shared.count_turn } # the hogging
end

scene = ARGV[0]? || "scene"
if scene == "hog"
  spawn(name: "hog") { hog }
else
  start_stuck if scene == "scene"
  start_healthy unless scene == "crowd"
  start_sleepers((ARGV[1]? || "20").to_i)
  5.times { sleep 10.milliseconds }
  STDOUT << "ready\n"
  STDOUT.flush
end
sleep
