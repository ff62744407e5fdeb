# Ten named workers, of which one spins and nine wait for a job that never comes. Given an
# argument, all ten wait.
def work(number, jobs)
  if number == 5 && ARGV.empty?
    loop do
      Fiber.yield # the spin
    end
  end
  jobs.receive # the wait
end

jobs = Channel(Int32).new
(1..10).each do |number|
  spawn(name: "Worker #{number}") do # the spawn
    work(number, jobs)
  end
end

Fiber.yield
puts "ready"
while line = gets
  puts "echo #{line}"
end
