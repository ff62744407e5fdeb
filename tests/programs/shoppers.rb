# The clients of storefront.rb, and its upstream, which answers /slow late and /never not at all.
# Prints its own port. Then each line of input is "HOW PORT PATH", where HOW is "once",
# "often" or a number of times.
require "socket"
$stdout.sync = true
upstream = TCPServer.new("127.0.0.1", 0)
puts "port #{upstream.addr[1]}"
Thread.new do
  loop do
    Thread.new(upstream.accept) do |client|
      client.readpartial(4096).include?("never") ? sleep : sleep(0.15)
      client.write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
      client.close
    end
  end
end

def get(port, path)
  TCPSocket.open("127.0.0.1", port) do |server|
    server.write("GET #{path} HTTP/1.1\r\nHost: shop\r\nAuthorization: hunter2\r\nConnection: close\r\n\r\n")
    server.read
  end
end

$stdin.each_line do |line|
  how, port, path = line.split
  Thread.new { how == "often" ? loop { get(port, path) && sleep(0.01) } : [how.to_i, 1].max.times { get(port, path) } }
  puts "asked"
end
