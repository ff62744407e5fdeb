# Fibers named "lost ..." can never wake. Those named "held ..." can, each by another way.
# It also prints the addresses of a few objects, for the walk of the heap.
require "weak_ref"

alias Line = Channel(Int32)

class Kept
  class_getter lines = [] of Line
  class_getter fibers = [] of Fiber
  class_getter weak = [] of WeakRef(Line)
  class_getter pointers = [] of Pointer(UInt8)
  class_getter mailbox = Line.new
  class_property closer : Closer?
end

class Closer
  def initialize(@line : Line)
  end

  def finalize
    @line.close
  end
end

@[NoInline]
def receiver(name, &)
  line = Line.new
  spawn(name: name) { line.receive? }
  yield line
end

@[NoInline]
def start_lost
  50.times { receiver("lost receiver") { } }
  receiver("lost after its producer ended") { |line| spawn { Fiber.yield; line.closed? } }
  spawn(name: "lost sender") { Line.new.send(1) }
  spawn(name: "lost select") { Channel.receive_first(Line.new, Line.new) }
  ping, pong = Line.new, Line.new
  spawn(name: "lost ping") { pong.send(ping.receive) }
  spawn(name: "lost pong") { ping.send(pong.receive) }
end

@[NoInline]
def start_held
  receiver("held by a global") { |line| Kept.lines << line }
  receiver("held by a sleeper") { |line| spawn { sleep 1000.seconds; line.close } }
  receiver("held by a receiver") { |line| spawn { line.send(Kept.mailbox.receive) } }
  receiver("held weakly") { |line| Kept.weak << WeakRef.new(line) }
  receiver("held by a finalizer") { |line| Kept.closer = Closer.new(line) }
  receiver("held by C") { |line| LibC.malloc(64).as(Line*)[4] = line }
  receiver("held from the far end of a large object") do |line|
    large = Pointer(Line).malloc(400_000)
    large[399_999] = line
    Kept.pointers << (large + 200_000).as(UInt8*)
  end
  Kept.fibers << spawn(name: "held as a fiber") { Line.new.receive }
end

@[NoInline]
def make_objects
  700.times { Kept.pointers << GC.malloc(1300).as(UInt8*) }
  bytes = GC.malloc_atomic(5000).as(Void**)
  bytes.value = Kept.mailbox.as(Void*)
  Kept.pointers << bytes.as(UInt8*)
  freed = GC.malloc(900)
  STDOUT << "kept #{Kept.pointers[-2]}\npointer-free #{bytes}\nfreed #{freed}\n"
  GC.free(freed)
end

# Each step has a fiber of its own, so that none leaves words on a stack that lives on.
def step(&block)
  spawn(&block)
  3.times { sleep 5.milliseconds }
end

# A new fiber may inherit the stack of one that ended, stale words and all, so the held come first.
step { start_held }
step { start_lost }
step { GC.collect }
GC.disable
Kept.closer = nil
step { make_objects }
STDOUT << "ready\n"
STDOUT.flush
sleep
