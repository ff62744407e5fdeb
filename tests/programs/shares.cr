# The fibers "two" and "one" do CPU work two to one, in turns of about 2 ms and 1 ms. "io" echoes its
# input, and answers "count" with the turns done. Prints "ready", and runs until its input ends.
#
# Arguments: "garbage" keeps the collector busy too; "idle" leaves out "two" and "one"; "brief" adds
# unnamed fibers that work for one turn and end; "blocked" adds a fiber that sits in a system call.

class Work
  class_property rounds = 0_i64
  class_property result = 1_u64
  class_property kept = [] of Array(String)

  @[NoInline]
  def self.spin(steps : Int32) : Nil
    value = result
    step = 0
    while step < steps
      value = (value ^ value.unsafe_shr(29)) &* 6364136223846793005_u64 &+ 1
      step &+= 1
    end
    self.result = value
  end

  # By the fastest of many tries, since the machine may be loaded.
  def self.steps_in_a_millisecond : Int32
    fastest = (1..50).min_of { Time.measure { spin(20_000) } }
    (20_000 / fastest.total_milliseconds).to_i
  end
end

lib LibC
  fun usleep(microseconds : UInt32) : Int
end

steps = Work.steps_in_a_millisecond
finished = Channel(Nil).new

unless ARGV.includes?("idle")
  spawn(name: "two") do
    loop do
      Work.spin(2 * steps)
      Work.rounds += 1
      Fiber.yield
    end
  end

  spawn(name: "one") do
    loop do
      Work.spin(steps)
      Fiber.yield
    end
  end
end

spawn(name: "sleeper") do
  loop { sleep 50.milliseconds }
end

spawn(name: "io") do
  while line = STDIN.gets
    puts line == "count" ? Work.rounds : line
    STDOUT.flush
  end
  finished.send(nil)
end

spawn do # unnamed
  loop do
    sleep 400.milliseconds
    Work.spin(2 * steps)
  end
end

if ARGV.includes?("garbage")
  Work.kept = Array.new(200) { Array.new(200, &.to_s) }
  spawn(name: "garbage") do
    loop do
      100.times { |index| Work.kept[index] = Array.new(200, &.to_s) }
      Fiber.yield
    end
  end
end

if ARGV.includes?("brief")
  spawn(name: "spawner") do
    loop do
      spawn { Work.spin(3 * steps) } # brief
      sleep 10.milliseconds
      spawn(name: "named and brief") { Work.spin(3 * steps) }
      sleep 10.milliseconds
      GC.collect
    end
  end
end

if ARGV.includes?("blocked")
  spawn(name: "blocked") do
    loop do
      LibC.usleep(20_000)
      sleep 20.milliseconds
    end
  end
end

puts "ready"
STDOUT.flush
finished.receive
