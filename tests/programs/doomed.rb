# From the first line of input on, it leaks ARGV[0] MiB a second into Archive::PAGES, and keeps
# printing how many it has.
module Archive
  PAGES = []
end
$stdout.sync = true
puts "ready"
$stdin.gets
clock = -> { Process.clock_gettime(Process::CLOCK_MONOTONIC) }
began = clock.call
loop do
  Archive::PAGES << "secret " * 9362 while Archive::PAGES.size < (clock.call - began) * Integer(ARGV[0]) * 16
  puts Archive::PAGES.size / 16.0
  sleep 0.02
end
