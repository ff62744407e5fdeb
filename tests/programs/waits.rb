# One thread in each kind of wait, named for it. With "busy", one more computes.
$stdout.sync = true

module Shop
  class Till
    def self.open(first, second, both)
      first.synchronize do
        both << true
        Thread.pass until both.size == 2
        second.synchronize { nil }
      end
    end

    def a_method_whose_name_is_too_long_to_be_embedded_in_its_string(text)
      text =~ /(\w+)/
      [1].each do
        yield
      end
    end

    def count
      total = 0
      total += 1 while true
    end
  end
end

def start(name, &block)
  thread = Thread.new { Shop::Till.new.a_method_whose_name_is_too_long_to_be_embedded_in_its_string(name, &block) }
  thread.name = name
  thread
end

left, right, both = Mutex.new, Mutex.new, []
reader, WRITER = IO.pipe
QUEUE, FULL, CONDITION = Queue.new, SizedQueue.new(2), ConditionVariable.new
threads = [
  start("left") { Shop::Till.open(left, right, both) },
  start("right") { Shop::Till.open(right, left, both) },
  start("popper") { QUEUE.pop },
  start("pusher") { loop { FULL << 1 } },
  start("waiter") { Mutex.new.then { |lock| lock.synchronize { CONDITION.wait(lock) } } },
  start("sleeper") { sleep 1_000_000 },
  start("reader") { reader.read(1) },
  start("selector") { IO.select([reader]) },
  start("resumer") { Fiber.new { sleep }.resume },
]
threads << start("joiner") { threads[2].join }
PARKED = Fiber.new { Fiber.yield }.tap(&:resume)
Thread.pass until threads.all?(&:stop?)
start("counter") { Shop::Till.new.count } if ARGV[0] == "busy"
puts "ready #{reader.fileno}"
sleep
