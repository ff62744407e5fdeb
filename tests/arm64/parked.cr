class Order
  def initialize(@note : String)
  end
end

def wait_for_order(channel)
  channel.receive
end

ORDERS = Array.new(5000) { |number| Order.new(number.to_s) }
channel = Channel(Order).new
3.times { spawn { wait_for_order(channel) } }
Fiber.yield
puts "ready #{ORDERS.size}"
sleep
