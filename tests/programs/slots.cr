# Keeps known numbers of objects of sizes that nothing else has, and ARGV[0] fibers. Each of those
# holds one object on its stack alone, and some keep replacing theirs. With no fibers it stands
# still after "ready", so the statistics that it prints stay true.
KEPT = Array(Void*).new(4000)

@[NoInline]
def keep(count, bytes, every = 1)
  count.times do |index|
    object = GC.malloc(bytes)
    KEPT << object if index % every == 0
  end
end

@[NoInline]
def hold(restless)
  loop do
    object = GC.malloc(200).as(UInt64*)
    object.value = 0x5107_5107_5107_5107
    sleep(restless ? 1.millisecond : 1.hour)
    object.value = 0
  end
end

def block_for_good
  byte = 0_u8
  loop { exit if LibC.read(0, pointerof(byte), 1) == 0 }
end

fibers = ARGV[0].to_i
fibers.times { |index| spawn { hold(index % 500 == 0) } }
if fibers > 0
  spawn(name: "orphan") { Channel(Int32).new.receive }
  2.times { Fiber.yield }
  puts "ready"
  sleep
end

# Small objects come from the lists of the thread that asks.
thread_is_done = Atomic(Int32).new(0)
Thread.new do
  keep(101, 330)
  thread_is_done.set(1)
  block_for_good
end
until thread_is_done.get == 1
  LibC.sched_yield
end
keep(1001, 360)

# These blocks are left unswept, with two slots in three dead.
GC.disable
keep(3000, 1300, every: 3)
GC.enable
GC.collect
stats = GC.stats
LibC.dprintf(1, "%lu\n%lu\n%lu\n%lu\nready\n", stats.heap_size, stats.free_bytes, stats.total_bytes,
  GC.prof_stats.gc_no)
block_for_good
