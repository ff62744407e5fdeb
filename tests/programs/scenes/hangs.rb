# Programs that hang, and healthy ones that look like them. Usage: hangs.rb SCENE FOLDER
require "fiddle"
require "json"
require "monitor"
require "socket"
require "timeout"
$stdout.sync = true
FOLDER = ARGV[1]

def thread(name, &body)
  Thread.new(&body).tap { |it| it.name = name }
end

def await
  sleep 0.005 until yield
end

def asleep(*threads)
  await { threads.all? { |it| it.status == "sleep" } }
end

# Each takes its own lock, waits until the other has, and then takes the other's.
def cross(names = %w[left right])
  arrived = []
  meet = -> { arrived << true; await { arrived.size == 2 } }
  threads = names.each_with_index.map { |name, side| thread(name) { yield side, meet } }
  await { arrived.size == 2 }
  sleep 0.05
  asleep(*threads)
end

def c_function(name, *arguments)
  keeps_gvl = RUBY_VERSION >= "3" ? { need_gvl: true } : {}
  Fiddle::Function.new(Fiddle.dlopen(nil)[name], arguments, Fiddle::TYPE_INT, **keeps_gvl)
end

def count_to(limit)
  number = 0
  number += 1 while number < limit
end

def keep_filled(queue, *jobs)
  thread("producer") do
    loop do
      (2000 / jobs.size).times { jobs.each { |job| queue << job } } if queue.size < 4000
      sleep 0.05
    end
  end
  await { queue.size > 1000 }
end

def connection
  server = TCPServer.new("127.0.0.1", 0)
  [TCPSocket.new("127.0.0.1", server.addr[1]), server.accept]
end

class Consumer
  def initialize(queue)
    @queue = queue
  end

  def run
    loop { perform(next_job) }
  end

  def next_job
    @queue.pop
  end

  def perform(_job)
    count_to(100_000)
  end
end

LOCKS = [Mutex.new, Mutex.new]
JOBS = Queue.new
STARTED = []

case ARGV[0]
when "namesakes"
  cross(%w[worker worker]) { |side, meet| LOCKS[side].synchronize { meet.call; LOCKS[1 - side].lock } }
when "monitors"
  monitors = [Monitor.new, Monitor.new]
  cross { |side, meet| monitors[side].synchronize { meet.call; monitors[1 - side].enter } }
when "require"
  2.times { |side| File.write("#{FOLDER}/part#{side}.rb", "$meet.call; require '#{FOLDER}/part#{1 - side}'") }
  cross { |side, meet| $meet = meet; require "#{FOLDER}/part#{side}" }
when "autoload"
  2.times do |side|
    File.write("#{FOLDER}/part#{side}.rb", "$meet.call; Part#{1 - side}; class Part#{side}; end")
    autoload :"Part#{side}", "#{FOLDER}/part#{side}.rb"
  end
  cross { |side, meet| $meet = meet; side == 0 ? Part0 : Part1 }
when "require-and-mutex"
  File.write("#{FOLDER}/part.rb", "$meet.call; LOCKS[0].lock")
  cross do |side, meet|
    $meet = meet
    side == 0 ? LOCKS[0].synchronize { meet.call; require "#{FOLDER}/part" } : require("#{FOLDER}/part")
  end
when "file-locks"
  cross do |side, meet|
    File.open("#{FOLDER}/lock#{side}", "w") do |own|
      own.flock(File::LOCK_EX)
      meet.call
      File.open("#{FOLDER}/lock#{1 - side}") { |other| other.flock(File::LOCK_EX) }
    end
  end
when "file-locks-of-two-processes"
  mine, theirs = 2.times.map { |side| "#{FOLDER}/lock#{side}".tap { |path| File.write(path, "") } }
  KEPT = File.open(mine).tap { |it| it.flock(File::LOCK_EX) }
  other = IO.popen([RbConfig.ruby, "-e", "a, b = ARGV.map { |path| File.open(path) }; a.flock(File::LOCK_EX); puts; $stdout.flush; b.flock(File::LOCK_EX)", theirs, mine])
  other.gets
  asleep thread("importer") { File.open(theirs) { |file| file.flock(File::LOCK_EX) } }
when "parked-owner"
  asleep(thread("left") do
    rows = Enumerator.new { |out| LOCKS[0].synchronize { out << 1 } }
    rows.next
    thread("right") { LOCKS[0].lock }.join
  end)
  sleep 0.1
when "lock-held-in-a-wait"
  asleep thread("owner") { LOCKS[0].synchronize { JOBS.pop } }
  asleep(*2.times.map { thread("waiter") { LOCKS[0].lock } })
when "native-lock"
  lock = c_function("pthread_mutex_lock", Fiddle::TYPE_VOIDP)
  engine = Fiddle::Pointer.malloc(64).tap { |it| it[0, 64] = "\0" * 64 }
  asleep thread("owner") { lock.call(engine); loop { sleep 0.01 } }
  thread("blocker") { puts "ready"; lock.call(engine) }
  sleep
when "endless-loop"
  thread("hog") { STARTED << true; loop { count_to(1000) } }
  await { STARTED.size == 1 }
when "endless-loops"
  3.times { thread("hog") { STARTED << (number = 0); number += 1 while true } }
  await { STARTED.size == 3 }
  thread("heartbeat") { loop { sleep 0.01 } }
when "endless-job"
  keep_filled(JOBS, 20_000)
  thread("worker") { loop { count_to(JOBS.pop) } }
  thread("hog") { loop { job = JOBS.pop; loop { count_to($in_job = job) } } }
  await { $in_job }
when "lost-reply"
  asleep thread("client") { Queue.new.pop }
when "dead-upstream"
  SOCKETS = connection
  asleep thread("client") { SOCKETS[0].gets }
when "full-queue"
  OUTBOX = SizedQueue.new(1) << :first
  asleep thread("sender") { OUTBOX << :second }

when "varied-jobs"
  document = JSON.generate((1..300).map { |id| { id: id, name: "x#{id}" } })
  keep_filled(JOBS, -> { 5.times { JSON.parse(document) } }, -> { (1..9000).map(&:to_s).sort })
  thread("worker") { loop { JOBS.pop.call } }
when "equal-jobs"
  keep_filled(JOBS, :job)
  2.times { thread("worker") { Consumer.new(JOBS).run } }
when "idle-pool"
  asleep(*3.times.map { thread("worker") { Consumer.new(JOBS).run } })
when "pool-that-takes-turns"
  asleep(*3.times.map { thread("worker") { loop { LOCKS[0].synchronize { JOBS.pop } } } })
when "contended-lock"
  4.times { thread("worker") { loop { LOCKS[0].synchronize { sleep 0.02 }; sleep 0.001 } } }
when "lock-held-for-replies"
  replies = Queue.new
  thread("server") { loop { JOBS.pop; sleep 0.002; replies << :done } }
  3.times { thread("client") { loop { LOCKS[0].synchronize { JOBS << :ask; replies.pop }; sleep 0.001 } } }
when "ordered-locks"
  3.times { thread("worker") { loop { LOCKS[0].synchronize { LOCKS[1].synchronize { sleep 0.001 } }; sleep 0.001 } } }
when "locks-with-timeouts"
  cross { |side, meet| Timeout.timeout(600) { LOCKS[side].synchronize { meet.call; LOCKS[1 - side].lock } } }
when "shared-file-lock"
  3.times do
    thread("worker") { loop { File.open("#{FOLDER}/lock", "w") { |file| file.flock(File::LOCK_EX); sleep 0.005 } } }
  end
when "short-native-calls"
  usleep = c_function("usleep", Fiddle::TYPE_INT)
  thread("worker") { loop { usleep.call(90_000); count_to(400_000) } }
when "enumerator-with-a-lock"
  rows = -> { Enumerator.new { |out| LOCKS[0].synchronize { 3.times { out << 1 } } } }
  2.times { thread("reader") { loop { each = rows.call; loop { each.next; sleep 0.002 }; sleep 0.001 } } }
when "read-with-a-timeout"
  SOCKETS = connection
  asleep thread("client") { IO.select([SOCKETS[0]], nil, nil, 600) }
when "producer"
  BACKLOG = SizedQueue.new(1000)
  thread("worker") { loop { count_to(BACKLOG.pop) } }
  thread("producer") { loop { BACKLOG << 20_000 } }
when "listener"
  asleep thread("acceptor") { TCPServer.new("127.0.0.1", 0).accept }
else
  abort "no scene #{ARGV[0]}"
end
puts "ready"
loop { sleep 1 }
