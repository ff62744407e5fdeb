# Faults, and their healthy twins, in real frameworks. Usage: frameworks.rb FRAMEWORK SCENE FOLDER
require "fiddle"
require "monitor"
require "socket"
$stdout.sync = true
FRAMEWORK, SCENE, FOLDER = ARGV

def await
  sleep 0.005 until yield
end

LOCKS = [Mutex.new, Mutex.new]
ARRIVED = []
SEEN = []
KEPT = []
UPSTREAM = TCPServer.new("127.0.0.1", 0)
STRDUP = Fiddle::Function.new(Fiddle.dlopen(nil)["strdup"], [Fiddle::TYPE_VOIDP], Fiddle::TYPE_LONG)
PAGE = "x" * 60_000

# One request, job or task.
def work(number)
  case SCENE
  when "deadlock"
    LOCKS[number % 2].synchronize do
      ARRIVED << number
      await { ARRIVED.size >= 2 }
      LOCKS[1 - number % 2].lock
    end
  when "endless-loop"
    ARRIVED << number << number
    number += 1 while true
  when "dead-upstream"
    ARRIVED << number
    TCPSocket.new("127.0.0.1", UPSTREAM.addr[1]).gets
  when "leak" then SEEN << "request #{number} " * 100
  when "native-leak" then STRDUP.call(PAGE)
  when "busy" then (1..20_000).map(&:to_s).sort
  when "locking" then LOCKS[0].synchronize { LOCKS[1].synchronize { sleep 0.005 } }
  when "light", "idle" then "request #{number} " * 100
  else abort "no scene #{SCENE}"
  end
end

CALLS_THAT_HANG = { "deadlock" => 2, "endless-loop" => 1, "dead-upstream" => 2, "idle" => 0 }[SCENE]
DONE = [0]

def counted_work(number)
  work(number)
  DONE[0] += 1
end

def await_scene
  await { CALLS_THAT_HANG ? SCENE == "idle" || ARRIVED.size >= 2 : DONE[0] > 60 }
  sleep 0.1
  puts "ready"
end

def puma
  require "puma"
  require "puma/server"
  app = ->(env) { counted_work(env["PATH_INFO"][1..].to_i); [200, {}, ["ok"]] }
  server = Puma::Server.new(app, Puma::Events.strings, min_threads: 3, max_threads: 3)
  port = server.add_tcp_listener("127.0.0.1", 0).addr[1]
  server.run
  spawn(RbConfig.ruby, "-rnet/http", "-e", <<~RUBY, port.to_s, (CALLS_THAT_HANG || 2).to_s, SCENE)
    Array.new(ARGV[1].to_i) do |number|
      Thread.new do
        Net::HTTP.start("127.0.0.1", ARGV[0].to_i, nil, read_timeout: 600) do |http|
          loop { http.get("/\#{number}"); sleep 0.02 unless ARGV[2] == "busy" }
        end
      end
    end.each(&:join)
  RUBY
end

def sidekiq
  require "sidekiq"
  require "sidekiq/launcher"
  require "sidekiq/api"
  socket = "#{FOLDER}/redis.sock"
  spawn("redis-server", "--port", "0", "--unixsocket", socket, "--save", "", %i[out err] => File::NULL)
  await { UNIXSocket.open(socket) { true } rescue false }
  Redis.silence_deprecations = true if Redis.respond_to?(:silence_deprecations=)
  Sidekiq.logger = Sidekiq::Logger.new(File::NULL)
  Sidekiq.redis = { url: "unix://#{socket}", size: 8 }
  job = Object.const_set(:Job, Class.new { include Sidekiq::Worker })
  job.define_method(:perform) do |number|
    counted_work(number)
    sleep 0.02 unless SCENE == "busy"
    Job.perform_async(number)
  end
  (CALLS_THAT_HANG || 4).times { |number| job.perform_async(number) }
  Sidekiq.options.merge!(concurrency: 2, queues: ["default"], identity: "scene", tag: "scene")
  KEPT << Sidekiq::Launcher.new(Sidekiq.options).tap(&:run)
end

def async
  require "async"
  Thread.new do
    Async do |parent|
      (CALLS_THAT_HANG || 3).times do |number|
        parent.async { |task| loop { counted_work(number); task.sleep 0.02 } }
      end
      loop { parent.sleep 1 }
    end
  end
end

def active_support
  require "active_support"
  require "active_support/cache"
  require "active_support/concurrency/share_lock"
  require "active_support/notifications"
  interlock = ActiveSupport::Concurrency::ShareLock.new
  connection = Monitor.new
  KEPT << interlock << connection
  load_code = -> { interlock.exclusive(purpose: :load, compatible: [:load]) {} }
  cache = ActiveSupport::Cache::MemoryStore.new(size: SCENE == "bounded-cache" ? 100_000 : 1 << 40)
  notifications = ActiveSupport::Notifications
  step = {
    "subscribers" => -> { notifications.subscribe("render") { |*event| SEEN.size + event.size } },
    "subscribed" => -> { notifications.subscribed(proc {}, "render") { notifications.instrument("render") } },
    "cache" => -> { cache.write(rand.to_s, Random.bytes(900)) },
    "bounded-cache" => -> { cache.write(rand.to_s, Random.bytes(20_000)) },
    "reloading" => -> { interlock.sharing { connection.synchronize { sleep 0.002 } }; load_code.call }
  }[SCENE]
  if step
    2.times { Thread.new { loop { step.call; DONE[0] += 1; sleep 0.01 } } }
    return
  end

  # One thread has the connection and wants the interlock. The others share that, and want the connection.
  threads = [Thread.new { interlock.sharing { connection.synchronize { await { ARRIVED.size == 3 }; load_code.call } } }]
  await { connection.mon_locked? }
  3.times { threads << Thread.new { interlock.sharing { ARRIVED << true; connection.synchronize {} } } }
  await { ARRIVED.size == 3 && threads.all? { |it| it.status == "sleep" } }
  DONE[0] = 100
end

send(FRAMEWORK)
await_scene
loop { sleep 1 }
