# Threads and fibers with known shares of the time. The argument names a scene.
require "json"
$stdout.sync = true

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC)
end

# How much of a long step went by without a debugger's stop: the kernel counts waits for a processor.
def without_stops(step)
  return step if !$schedule || step < 0.0005

  before = $waited
  $waited = $schedule.pread(64, 0).split[1].to_i / 1e9
  [step, $waited - (before || $waited) + 0.0005].min
end

# Returns how long it really took. It hardly allocates, so the collector stays out of it.
def spin(seconds)
  spent = 0.0
  last = now
  while spent < seconds
    step = now - last
    last += step
    spent += without_stops(step)
  end
  spent
end

# The heavy one makes up for whatever the machine's load has added to the light one's turns.
$owed = 0.0

def light_turn(seconds)
  $owed += 2 * spin(seconds)
end

def heavy_turn
  $owed -= spin($owed)
end

def named(name, &block)
  Thread.new(&block).tap { |thread| thread.name = name }
end

def ready(objects = {})
  ids = objects.transform_values { |object| format("0x%x", object.inspect[/0x\h+/].hex) }
  puts "ready #{JSON.generate(ids)}"
end

def bystanders
  reader, writer = IO.pipe
  { sleeper: named("sleeper") { loop { sleep 0.7; writer.write(".") } },
    io: named("io: читач") { loop { reader.read(1) } } }
end

case ARGV[0]
when "fibers"
  $schedule = File.open("/proc/thread-self/schedstat")
  heavy = Fiber.new { loop { heavy_turn; Fiber.yield } } # the heavy fiber
  light = Fiber.new { loop { light_turn(0.007); Fiber.yield } } # the light fiber
  ready(bystanders.merge(heavy: heavy, light: light))
  loop { light.resume; heavy.resume }
when "threads"
  ARGV[1].to_i.times { Thread.new { sleep } }
  to_heavy = Queue.new
  to_light = Queue.new << true
  heavy = named("heavy") { loop { to_heavy.pop; heavy_turn; to_light << true } }
  light = named("light") { loop { to_light.pop; light_turn(0.02); to_heavy << true } }
  ready(bystanders.merge(heavy: heavy, light: light))
  sleep
when "rivals"
  ready(first: named("first") { loop { spin(1) } }, second: named("second") { loop { spin(1) } })
  sleep
when "idle"
  ready(bystanders)
  sleep
when "collector"
  $kept = Array.new(100_000) { Object.new }
  ready
  loop { GC.start }
when "brief"
  # Each collection hands the last round's addresses to the next, in which the sites swap places.
  jobs = [-> { Fiber.new { spin(0.008) }.resume }, # the brief fiber
          -> { Fiber.new { spin(0.008) }.resume }, # its twin
          -> { Thread.new { spin(0.008) }.join }] # the brief thread
  ready
  loop { jobs.rotate!.each { |job| job.call; GC.start(full_mark: false) } }
when "native"
  require "zlib"
  noise = Random.new(1).bytes(4 << 20)
  deflater = named("deflater") { loop { Zlib::Deflate.deflate(noise, 9) } }
  ready(bystanders.merge(deflater: deflater))
  sleep
when "ractors"
  Warning[:experimental] = false
  reader, writer = IO.pipe
  ["busy 0", "busy 1", "receiver"].each do |title|
    Ractor.new(title, writer.fileno) do |name, started|
      Thread.current.name = name
      IO.for_fd(started, autoclose: false).syswrite(".")
      name == "receiver" ? Ractor.receive : loop { now }
    end
  end
  reader.read(3)
  ready
  sleep
when "exits"
  # It leaves once it has been told to, and has then run for a while.
  ready
  $stdin.gets
  Fiber.new { spin(1) }.resume # the last fiber
  exit!(0)
end
