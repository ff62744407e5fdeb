# Works 100 frames deep, and answers each line of input with the time and the rounds it has done.
$stdout.sync = true
$rounds = 0

def work
  count = 0
  count += 1 while count < 1000
  $rounds += 1
end

# The one thread looks for input itself, so that no other competes with it.
def answer
  return unless $stdin.read_nonblock(1, exception: false) == "\n"

  puts "#{Process.clock_gettime(Process::CLOCK_MONOTONIC)} #{$rounds}"
end

def serve
  100.times { work }
  answer
end

def descend(depth)
  depth.zero? ? loop { serve } : descend(depth - 1)
end

descend(93)
