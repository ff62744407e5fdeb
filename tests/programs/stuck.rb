# Threads and fibers in every kind of wait. Once they have all settled it prints a line of JSON with
# the address and the VM's own backtrace of each, and then waits for its input to end.
require "json"
require "monitor"
require "objspace"
require "socket"
require "timeout"

Thread.report_on_exception = false

def start(name, &block)
  Thread.new(&block).name = name
end

module Bank
  module Locking
    def cross(first, second, gate)
      first.synchronize do
        gate << true
        Thread.pass until gate.size == 2
        second.synchronize {}
      end
    end
  end

  class Teller
    include Locking

    def self.rest(seconds)
      [1].each { 1.times { sleep seconds } }
    end

    def recover
      raise "on purpose"
    rescue RuntimeError
      sleep
    end

    # Long enough to need more than one block of the line table's index.
    class_eval "def long(n)\n#{"n += 1\n" * 200}sleep\nend", "generated.rb", 1
  end
end

def start_cycle
  left, right, gate = Mutex.new, Monitor.new, Queue.new
  start("cycle-a") { Bank::Teller.new.cross(left, right, gate) } # spawns cycle-a
  start("cycle-b") { Bank::Teller.new.cross(right, left, gate) }
end

def start_waiters
  start("orphan") { Queue.new.pop }
  start("held") { $held.pop }
  start("full") { loop { $full.push(1) } }
  start("condition") { $lock.synchronize { $condition.wait($lock) } }
  start("timed-condition") { $lock.synchronize { ConditionVariable.new.wait($lock, 1000) } }
  start("timeout") { Timeout.timeout(1000) { Queue.new.pop } }
  start("socket") { $client.read(1) }
  start("select") { IO.select([$server]) }
  start("rescuer") { Bank::Teller.new.recover }
  start("long") { Bank::Teller.new.long(0) }
  start("joiner") { Thread.list.find { |thread| thread.name == "long" }.join }
  # These join each other, but not for ever.
  impatient = Thread.new { Thread.pass until $patient; $patient.join(1000) }
  $patient = Thread.new { impatient.join }
  start("resumer") { ($inner = Fiber.new { sleep }).resume }
  20.times { |index| start("sleeper-#{index}") { Bank::Teller.rest(1000) } }
end

def park(depth)
  depth.zero? ? Fiber.yield : park(depth - 1)
end

$held, $full, $lock, $condition = Queue.new, SizedQueue.new(2), Mutex.new, ConditionVariable.new
$server = TCPServer.new("127.0.0.1", 0)
$client = TCPSocket.new("127.0.0.1", $server.addr[1])
$accepted = $server.accept
$parked = Array.new(Integer(ARGV.fetch(0, 3))) { |index| Fiber.new { park(index % 3) }.tap(&:resume) }
$unstarted = Fiber.new {}
$finished = Fiber.new {}.tap(&:resume)
start_cycle
start_waiters

# A thread that waits for the GVL after a system call also says "sleep", so look more than once.
settled = nil
loop do
  sleep 0.02
  now = (Thread.list - [Thread.current]).map { |thread| [thread.status, thread.backtrace] }
  break if now == settled && now.all? { |status, _| status == "sleep" }

  settled = now
end

def describe(object, name, frames)
  { name: name, id: JSON.parse(ObjectSpace.dump(object))["address"],
    frames: frames&.map { |frame| { label: frame.label, file: frame.path, line: frame.lineno } } }
end

scene = (Thread.list - [Thread.current]).map do |thread|
  # A thread's backtrace is that of the fiber that it is on.
  describe(thread.name == "resumer" ? $inner : thread, thread.name.to_s, thread.backtrace_locations)
end
scene += $parked.map do |fiber|
  describe(fiber, "parked", (fiber.backtrace_locations if fiber.respond_to?(:backtrace_locations)))
end
objects = { held: $held, condition: $condition, unstarted: $unstarted, finished: $finished }
report = JSON.generate(scene: scene, socket: $client.fileno, server: $server.fileno,
                       objects: objects.transform_values { |object| describe(object, "", nil)[:id] })

start("spinner") do
  puts "ready #{report}"
  $stdout.flush
  Thread.pass while true # spins
end
$stdin.read
exit!(0)
