# Holds known objects while its threads are in the state that ARGV[0] names. On SIGUSR1 it
# reports anything that it noticed and never should have.
require "socket"

class Held; end
class HeldByThread; end
class HeldByFiber; end
class Garbage; end

$stdout.sync = true
$noticed = []
trap("CHLD") { $noticed << "SIGCHLD" }
trap("USR1") { $stdout.syswrite "noticed: #{$noticed.inspect}\n" }
at_exit { puts "at_exit" }

HELD = Array.new(1234) { Held.new }
PARKED = Fiber.new do
  held = Array.new(56) { HeldByFiber.new }
  Fiber.yield
  held
end.tap(&:resume)

SOCKETS = UNIXSocket.pair
rand # the first call may open /dev/urandom, which the count of descriptors must not see

def allocate
  [Garbage.new, "text" * 9, { key: rand }]
end

def sleep_for_ever
  sleep
  $noticed << "a sleep ended"
  sleep
end

def read_for_ever
  SOCKETS[0].recv(1)
  $noticed << "a read ended"
  sleep
end

STATES = {
  "asleep" => [0, -> { sleep_for_ever }],
  "io" => [3, -> { read_for_ever }],
  "busy" => [0, -> { loop { allocate } }],
  "four-busy" => [3, -> { loop { allocate } }],
  "thread-churn" => [1, -> { loop { Array.new(3) { Thread.new { 50.times { allocate } } }.each(&:join) } }],
}.freeze
extra_threads, work = STATES.fetch(ARGV.fetch(0))

started = Queue.new
sleeper = Thread.new do
  held = Array.new(78) { HeldByThread.new }
  started << true
  sleep 100_000
  $noticed << "a timed sleep ended"
  held
end
started.pop
Thread.pass until sleeper.stop?
extra_threads.times { Thread.new { started << true; work.call } }
extra_threads.times { started.pop }
$stdout.syswrite "ready\n"
work.call
