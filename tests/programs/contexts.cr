# For Crystal 1.21. The fiber "hog" fills a thread of one execution context, "napper" and "waiter"
# each idle in their own, and "visitor" contexts come and go. Prints "ready", and ends with its input.

def spin(span)
  start = Time.instant
  until start.elapsed > span
  end
end

never = Channel(Nil).new
Fiber::ExecutionContext::Parallel.new("work", 2).spawn(name: "hog") { spin(1.hour) }
Fiber::ExecutionContext::Isolated.new("napper") { sleep 1.hour }
Fiber::ExecutionContext::Isolated.new("waiter") { never.receive }

spawn(name: "host") do
  loop do
    Fiber::ExecutionContext::Isolated.new("visitor") { spin(20.milliseconds) }.wait
    Thread.new(name: "guest") { spin(20.milliseconds) }
    sleep 100.milliseconds
  end
end

sleep 50.milliseconds
puts "ready"
STDIN.gets_to_end
