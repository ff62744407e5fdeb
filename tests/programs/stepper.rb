# On a line of input, makes 100 objects, calls getpriority and makes 100 more.
class Step; end
$stdout.sync = true
steps = []
puts "ready"
$stdin.gets
100.times { steps << Step.new }
Process.getpriority(Process::PRIO_PROCESS, 0) # where the tests put a breakpoint
100.times { steps << Step.new }
puts "made #{steps.size}"
$stdin.gets
