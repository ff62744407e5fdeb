# Fibers named "held ..." wait on what something live holds, a few steps away. ARGV[0] adds fibers
# named "lost", of one kind.
alias Line = Channel(Int32)

class Server
  class_getter all = [] of Server
  getter lines = [] of Line
end

MAILBOX = Line.new
LOCK    = Mutex.new
BOUND   = [Pointer(Void).null]

@[NoInline]
def receiver(name, &)
  line = Line.new
  spawn(name: name) { line.receive? }
  yield line
end

@[NoInline]
def start_held
  Server.all << Server.new
  100.times { receiver("held by a server") { |line| Server.all[0].lines << line } }
  receiver("held by a sleeper") { |line| spawn { sleep 1000.seconds; line.close } }
  receiver("held by a receiver") { |line| spawn { line.send(MAILBOX.receive) } }
  2.times { spawn(name: "held by a lock") { LOCK.synchronize { sleep 1000.seconds } } }
end

@[NoInline]
def start_lost(kind)
  case kind
  when "alone"
    receiver("lost") { }
  when "pair"
    ping, pong = Line.new, Line.new
    spawn(name: "lost") { pong.send(ping.receive) }
    spawn(name: "lost") { ping.send(pong.receive) }
  when "bound" # as the collector's bound for its heap may do
    spawn(name: "lost") do
      local = 0_i64
      BOUND[0] = pointerof(local).as(Void*) + 3
      Line.new.receive
    end
  when "lock"
    lock = Mutex.new
    2.times { spawn(name: "lost") { lock.synchronize { Line.new.receive } } }
  end
end

# Each step has a fiber of its own, so that none leaves words on a stack that lives on.
def step(&block)
  spawn(&block)
  3.times { sleep 5.milliseconds }
end

step { start_held }
step { start_lost(ARGV[0]) }
step { GC.collect }
STDOUT << "ready\n"
STDOUT.flush
sleep
