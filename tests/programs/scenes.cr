# Faults, and their healthy twins, behind an HTTP::Server. Usage: scenes SCENE
require "http/client"
require "http/server"

class Image
  @pixels : Void* = LibC.malloc(32_768)

  def initialize
    Bytes.new(@pixels.as(UInt8*), 32_768).fill(1_u8)
  end

  def free
    LibC.free(@pixels)
  end
end

class Shop
  class_getter images = [] of Image
  class_getter history = [] of String
  class_getter outboxes = [] of Channel(Nil)
  class_getter locks = {Mutex.new, Mutex.new}
  class_getter jobs = Channel(Nil).new
  class_property arrived = 0
  class_property done = 0

  def self.await(&)
    until yield
      sleep 5.milliseconds
    end
  end

  def self.work(scene, number)
    case scene
    when "deadlock"
      locks[number].lock
      self.arrived += 1
      await { arrived >= 2 }
      locks[1 - number].lock
    when "lock-held-in-a-wait"
      self.arrived += 1
      locks[0].synchronize { outboxes.push(Channel(Nil).new).last.send(nil) }
    when "orphan-send"
      self.arrived += 1
      outboxes.push(Channel(Nil).new).last.send(nil)
    when "leak"        then history << "request #{number} " * 100
    when "native-leak" then Image.new
    when "wrappers"    then images << Image.new
    when "fibers"      then 2.times { spawn { sleep } }
    when "freed"       then Image.new.free
    when "locking"     then locks[0].synchronize { locks[1].synchronize { sleep 5.milliseconds } }
    when "pool"        then jobs.send(nil)
    when "garbage"     then history.clear << "x" * 200_000
    else                    raise "no scene #{scene}"
    end
    self.done += 1
  end
end

scene = ARGV[0]
3.times { spawn(name: "worker") { loop { Shop.jobs.receive } } }
server = HTTP::Server.new { |context| Shop.work(scene, context.request.path[1..].to_i) }
port = server.bind_tcp("127.0.0.1", 0).port
spawn { server.listen }
Process.new("/usr/bin/ruby", ["-rnet/http", "-e", <<-RUBY, port.to_s])
  Array.new(2) do |number|
    Thread.new do
      Net::HTTP.start("127.0.0.1", ARGV[0].to_i, nil, read_timeout: 600) do |http|
        loop { http.get("/" + number.to_s); sleep 0.02 }
      end
    end
  end.each(&:join)
  RUBY
Shop.await { Shop.arrived >= 2 || Shop.done > 100 }
sleep 100.milliseconds
puts "ready"
STDOUT.flush
sleep
