# Code whose profile is known. The argument names a scene.
$stdout.sync = true

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC)
end

def count_to(limit)
  count = 0
  count += 1 while count < limit
end

module Shop
  # The heavy part's stack never stands still, and the light part's always does.
  class Cart
    def fibonacci(number)
      number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2)
    end

    def heavy(deadline)
      [8, 9].each { |number| fibonacci(number) } while now < deadline
    end

    # With YJIT too, it must last much longer than a copy of the stack, which holds the thread up.
    def light
      count_to(100_000)
    end

    # The heavy part makes up for whatever the machine's load has added to either.
    def total
      owed = 0.0
      loop do
        start = now
        light
        middle = now
        owed += 3 * (middle - start)
        heavy(middle + owed)
        owed -= now - middle
      end
    end
  end
end

# Each calls only its own leaf, at the same depth, some millions of times a second.
def left_leaf(number)
  number + number * 2
end

def right_leaf(number)
  number - number * 2
end

def left(number)
  left_leaf(number) + 1
end

def right(number)
  right_leaf(number) + 1
end

def nap
  sleep
end

def park
  Fiber.yield
end

def litter
  Array.new(1000) { Object.new }
end

def named(name, &block)
  Thread.new(&block).tap { |thread| thread.name = name }
end

def ready_when_asleep(threads)
  Thread.pass until threads.all?(&:stop?)
  puts "ready"
end

case ARGV[0]
when "split"
  puts "ready"
  Shop::Cart.new.total
when "twins"
  puts "ready"
  left(1) + right(2) while true
when "waiters"
  $parked = Array.new(50) { Fiber.new { park }.tap(&:resume) }
  ready_when_asleep([named("napper") { nap }])
  Fiber.new { loop { count_to(10_000) } }.resume # the busy fiber
when "collector"
  $kept = Array.new(100_000) { Object.new }
  puts "ready"
  loop { litter }
when "reborn"
  # Each round's code is freed, and the next takes its addresses. Only its caller tells which it is.
  def odd_round(worker)
    worker.work
  end

  def even_round(worker)
    worker.work
  end

  puts "ready"
  %w[odd even].cycle do |name|
    type = Class.new
    type.class_eval("def work; count_to(100_000); end", "#{name}.rb")
    name == "odd" ? odd_round(type.new) : even_round(type.new)
    type.remove_method(:work)
    GC.start
  end
when "native"
  require "zlib"
  noise = Random.new(1).bytes(4 << 20)
  named("deflater") { loop { Zlib::Deflate.deflate(noise, 9) } }
  ready_when_asleep([named("napper") { nap }])
  sleep
when "ractors"
  Warning[:experimental] = false
  reader, writer = IO.pipe
  %w[first second].each do |title|
    Ractor.new(title, writer.fileno) do |name, started|
      Thread.current.name = name
      IO.for_fd(started, autoclose: false).syswrite(".")
      loop { count_to(10_000) }
    end
  end
  reader.read(2)
  puts "ready"
  sleep
when "exit", "exec"
  deadline = now + 0.5
  Process.wait(fork { exit!(0) })
  count_to(10_000) while now < deadline
  ARGV[0] == "exec" ? exec("sleep", "0.4") : exit(7)
end
