# Four clients of shop.rb on the port ARGV[0], each at most 50 times a second, until the input ends.
# Two keep their connections, and two connect for every request. None tries a request again.
require "net/http"

def connect
  Net::HTTP.start("127.0.0.1", Integer(ARGV.fetch(0)), nil, max_retries: 0)
end

answered = Queue.new
lost = []
done = false
clients = Array.new(4) do |client|
  Thread.new do
    kept = connect if client.even?
    client.step(by: 4) do |id|
      break if done

      http = kept || connect
      body = http.get("/orders/#{id}").body
      (body == %({"id":#{id},"lines":20}) ? answered : lost) << body
      http.finish unless kept
      sleep 0.02
    rescue StandardError => e
      lost << e
    end
  end
end

$stdout.sync = true
sleep 0.01 while answered.empty? && lost.empty?
puts "ready"
$stdin.read
done = true
clients.each(&:join)
puts "lost #{lost.first(3).inspect}", "answered #{answered.size}"
