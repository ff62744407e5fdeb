# Keeps ARGV[0] fibers parked, half asleep and half on a channel, and wakes every 0.5 ms. It answers
# each line of input with the longest time between two wakes since the line before, in milliseconds.
JOBS = Channel(Int32).new

def now
  LibC.clock_gettime(LibC::CLOCK_MONOTONIC, out time)
  time.tv_sec * 1e3 + time.tv_nsec / 1e6
end

longest = 0.0
spawn do
  last = now
  loop do
    sleep 500.microseconds
    gap = now - last
    last += gap
    longest = gap if gap > longest
  end
end

(ARGV[0].to_i // 2).times do
  spawn { sleep 1.hour }
  spawn { JOBS.receive }
end
sleep 100.milliseconds

STDIN.blocking = false
while gets
  STDOUT.puts longest
  STDOUT.flush
  longest = 0.0
end
