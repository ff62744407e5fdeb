# Answers /quick and nothing else, on a free port of loopback. It also holds some values, and prints
# how it inspects them.
require "http/server"

class Customer
  def initialize(@name : String, @visits : Int32, @share : Float64, @friend : Customer?, @known : Bool)
  end
end

module Shop
  class_getter prices = {"tea" => 3, "milk" => 4, "gone" => 0}
  class_getter lists = [[1.5, 2.0], [] of Float64]
  class_getter best = Customer.new("Ann \"A\"", 7, 0.25, Customer.new("Bo", -1, 1.0, nil, false), true)
end

Shop.prices.delete("milk")
server = HTTP::Server.new do |context|
  Channel(Nil).new.receive unless context.request.path == "/quick"
  context.response.print "ok"
end
puts "port #{server.bind_tcp("127.0.0.1", 0).port}", Shop.prices.inspect, Shop.lists.inspect, Shop.best.inspect
STDOUT.flush
server.listen
