# Ten workers wait for jobs. One has taken a job that it will never finish.
jobs = Channel(Int32).new
finished = false

def process(&done : -> Bool)
  until done.call
    Fiber.yield
  end
end

10.times do |number|
  spawn(name: "Worker #{number + 1}") do
    process { finished } if number == 4
    loop { jobs.receive }
  end
end

Fiber.yield
puts "ready"
STDOUT.flush
sleep
