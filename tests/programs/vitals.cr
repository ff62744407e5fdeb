# Says what its collector has counted, with some of the heap given back, and then waits.
KEPT = Array.new(10_000) { |number| number.to_s }

def churn
  20.times { Bytes.new(4 << 20) }
end

churn
10.times { GC.collect }
GC.disable
3.times { spawn { sleep 1.hour } }
Fiber.yield
puts "warm"
puts "ready #{GC.prof_stats.gc_no} #{GC.stats.heap_size} -1"
STDOUT.flush
gets
