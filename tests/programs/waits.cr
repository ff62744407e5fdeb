# One fiber in each kind of wait, named for it. It builds with every release from 1.6 on.
require "socket"

def deadlock(name, first, second)
  spawn(name: name) do
    first.synchronize do
      sleep 20.milliseconds
      second.synchronize { }
    end
  end
end

@[NoInline]
def abandon
  lost = Channel(Int32).new
  spawn(name: "orphan") { lost.send 1 }
  nil
end

class Order
  def initialize(@note : String)
  end
end

module Shop
  ORDERS = Array(Order).new
  class_getter by_note = Hash(String, Order).new
end

KEPT   = Channel(Int32).new
FULL   = Channel(Int32).new(1)
SILENT = Channel(Int32).new

left, right = Mutex.new, Mutex.new
deadlock "left", left, right
deadlock "right", right, left
abandon
spawn(name: "receiver") { KEPT.receive }
spawn(name: "sender") { loop { FULL.send 1 } }
spawn(name: "sleeper") { sleep 1000.seconds }
spawn(name: "for ever") do
  sleep 1.millisecond
  sleep
end
reader, writer = IO.pipe
spawn(name: "reader") { reader.gets }
spawn(name: "selector") do
  select
  when SILENT.receive
  when timeout(1000.seconds)
  end
end
5000.times { |index| Shop::ORDERS << Order.new("order #{index}") }
3000.times { |index| Shop.by_note["note #{index}"] = Order.new("") }

sleep 200.milliseconds
GC.collect
puts "ready #{reader.fd}"
STDOUT.flush
sleep 2000.seconds
writer.close
