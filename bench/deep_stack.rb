# Works 100 frames deep, and answers SIGUSR1 with the time and how many rounds it has done.
$stdout.sync = true
$rounds = 0

def work
  count = 0
  count += 1 while count < 1000
  $rounds += 1
end

def descend(depth)
  depth.zero? ? loop { work } : descend(depth - 1)
end

trap("USR1") { puts "#{Process.clock_gettime(Process::CLOCK_MONOTONIC)} #{$rounds}" }
puts "ready"
descend(96)
