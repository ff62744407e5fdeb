# Holds ARGV[0] objects and wakes every 0.2 ms. It answers each line of input with the longest time
# between two wakes since the line before, in milliseconds. It also holds ARGV[1] of ARGV[2], which
# is "threads", "fibers" or "MiB".
Order = Struct.new(:name, :lines, :options)
ORDERS = Array.new(Integer(ARGV.fetch(0)) / 4) do |id|
  Order.new("order #{id} of the shop", [id, id + 1], { id: id })
end
MORE = Array.new(ARGV[1].to_i) do
  case ARGV[2]
  when "threads" then Thread.new { Queue.new.pop }
  when "fibers" then Fiber.new { Fiber.yield }.tap(&:resume)
  when "MiB" then Array.new(16) { "\xFF".b * 65_000 } # which a dump does not spell out
  end
end
GC.start

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)
end

$stdout.sync = true
longest = 0
Thread.new do
  while $stdin.gets
    puts longest
    longest = 0
  end
  exit!(0)
end
last = now
while sleep(0.0002)
  gap = now - last
  last += gap
  longest = gap if gap > longest
end
