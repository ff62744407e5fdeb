# A service with everything wrong, and with markup in its names.
HOSTILE = "<img src=x onerror=window.hacked=1></script>]]>"

class Entry(T)
  def initialize(@body : String)
  end
end

alias Hostile = Entry(NamedTuple("<img src=x onerror=window.hacked=2>": Int32))

module Audit
  class_property secret = ""
  class_getter trail = [] of Hostile
end

def churn
  (1..400_000).sum { |number| number % 7 }
end

Audit.secret = ["hunter", "2-"].join * 100_000
6000.times { Audit.trail << Hostile.new("x" * 1000) }

locks = [Mutex.new, Mutex.new]
2.times do |index|
  spawn(name: HOSTILE) do
    locks[index].lock
    Fiber.yield
    locks[1 - index].lock
  end
end
5.times { Fiber.yield }

puts "ready #{Process.pid}"
STDOUT.flush
loop do
  churn
  Audit.trail << Hostile.new("x" * 50_000)
  sleep 20.milliseconds
end
