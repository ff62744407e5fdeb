# Counts real-time signals, which the kernel queues instead of merging, and says how many on each
# line of input.
$stdout.sync = true
count = 0
trap(40) { count += 1 }
Thread.new { loop { Object.new } } if ARGV[0] == "busy"
puts "ready"
$stdin.each_line { puts count }
