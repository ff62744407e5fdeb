# Two fibers that hand the thread to each other for ever. Given an argument, a third keeps spawning
# fibers that end at once, so that the list of fibers is always changing.
def pause(other)
  ARGV.empty? ? other.resume : Crystal::Scheduler.current_fiber.tap(&.enqueue).give_way
end

class Fiber
  def give_way
    Crystal::Scheduler.reschedule
  end
end

fibers = [] of Fiber
fibers << Fiber.new("ping") do
  loop { pause(fibers[1]) } # in ping
end
fibers << Fiber.new("pong") do
  puts "ready"
  loop { pause(fibers[0]) } # in pong
end
fibers[0].enqueue

unless ARGV.empty?
  fibers[1].enqueue
  spawn(name: "spawner") do
    loop do
      20.times { spawn(name: "brief") { } }
      pause(fibers[0])
    end
  end
end
sleep
