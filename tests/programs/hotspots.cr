# hotspots SCENE [MILLISECONDS]: spends processor time in known ways, for the sampler.
lib LibC
  fun hotspots_nanosleep = nanosleep(request : Timespec*, left : Timespec*) : Int
end

def used_milliseconds
  LibC.clock_gettime(LibC::ClockidT.new(3), out time) # CLOCK_THREAD_CPUTIME_ID
  time.tv_sec * 1000.0 + time.tv_nsec / 1e6
end

module Sink
  class_property number = 1_u64
end

@[AlwaysInline]
def burn(milliseconds, salt)
  finish = used_milliseconds + milliseconds
  while used_milliseconds < finish
    20_000.times { Sink.number = (Sink.number ^ (Sink.number >> 7)) &* 0x9e3779b97f4a7c15_u64 &+ salt }
  end
end

@[NoInline]
def heavy(milliseconds)
  burn(3 * milliseconds, 1)
end

@[NoInline]
def light(milliseconds)
  burn(milliseconds, 2)
end

@[NoInline]
def descend(depth, milliseconds) : Nil
  depth == 0 ? light(milliseconds) : descend(depth - 1, milliseconds)
  Sink.number &+= 1
end

@[NoInline]
def wait_for_order(orders)
  Sink.number &+= orders.receive
end

@[NoInline]
def doze(milliseconds)
  request = LibC::Timespec.new(tv_sec: milliseconds // 1000, tv_nsec: milliseconds % 1000 * 1_000_000)
  while LibC.hotspots_nanosleep(pointerof(request), pointerof(request)) != 0
  end
end

@[NoInline]
def litter(milliseconds)
  kept = Array.new(100_000) { |index| [index] }
  finish = used_milliseconds + milliseconds
  while used_milliseconds < finish
    GC.collect
  end
  Sink.number &+= kept.size
end

def in_fiber(name, &block)
  done = Channel(Nil).new
  spawn(name: name) do
    block.call
    done.send(nil)
  end
  done.receive
end

span = ARGV[1]?.try(&.to_i?) || 100
case ARGV[0]
when "split"
  heavy(span)
  light(span)
when "fibers"
  in_fiber("big") { heavy(span) }
  in_fiber("small") { light(span) }
when "brief" # each fiber has ended, and its stack is another's, before its samples are read
  (span // 2).times do
    in_fiber("big") { heavy(2) }
    in_fiber("small") { light(2) }
  end
when "deep"
  in_fiber("deep") { descend(ARGV[2].to_i, span) }
when "dozing"
  orders = Channel(UInt64).new
  unstarted = ARGV[2].to_i
  unstarted.times { spawn { unstarted -= 1; wait_for_order(orders) } }
  until unstarted == 0
    Fiber.yield
  end
  puts "ready"
  STDOUT.flush
  in_fiber("dozer") { doze(span) }
when "collect"
  litter(span)
when "thread"
  Thread.new { heavy(span) }.join
when "until-told"
  puts "ready"
  STDOUT.flush
  gets
  light(300)
  Process.exec("sh", ["-c", "i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done"]) if ARGV[1] == "exec"
when "forever"
  puts "ready"
  STDOUT.flush
  loop do
    heavy(5)
    light(5)
  end
when "timed" # for the benchmark: a fixed amount of work, 100 frames deep
  start = Time.utc
  count_down(100, span)
  puts (Time.utc - start).total_seconds
end

@[NoInline]
def count_down(depth, millions) : Nil
  if depth == 0
    (millions.to_i64 * 1_000_000).times { Sink.number = (Sink.number ^ (Sink.number >> 7)) &* 31 &+ 1 }
  else
    count_down(depth - 1, millions)
  end
  Sink.number &+= 1
end
