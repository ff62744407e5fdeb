# Works without ever needing more memory, echoes its input, and prints anything that it notices.
# Other threads are blocked in C.
require_relative "blocked_calls"

def step(number)
  number + 1
end

trap("CHLD") { $stdout.syswrite "SIGCHLD\n" }
block_in_c(BLOCKING_CALLS.keys, 3600)
ROOM = Array.new(200_000) { [] }.then { |all| all.each_slice(100).map(&:first) } # free slots that stay
GC.start
# Ruby maps the pages that it has planned for before it collects again, whoever makes the garbage.
Object.new until GC.stat(:heap_allocatable_pages).zero?
GC.start
$stdout.syswrite "ready\n"
loop do
  100.times { |number| step(number) }
  next unless IO.select([$stdin], nil, nil, 0.005)

  $stdout.syswrite($stdin.gets || exit!)
end
