# Answers customers.rb as shop.rb does, from an async reactor with a pool of workers.
require "async"
require "async/queue"
require "socket"

def serve(client, jobs)
  while (request = client.gets("\r\n\r\n"))
    answer = Async::Queue.new
    jobs.enqueue([request[%r{/orders/(\d+)}, 1], answer])
    body = answer.dequeue
    client.write "HTTP/1.1 200 OK\r\nContent-Length: #{body.bytesize}\r\n\r\n#{body}"
  end
ensure
  client.close
end

Async do |task|
  jobs = Async::Queue.new
  4.times do
    task.async do
      while (id, answer = jobs.dequeue)
        sleep 0.002
        answer.enqueue(%({"id":#{id},"lines":20}))
      end
    end
  end

  # These wait on the core library's queue, through the fiber scheduler.
  log = Thread::Queue.new
  2.times { task.async { loop { log.pop } } }

  server = TCPServer.new("127.0.0.1", 0)
  $stdout.syswrite "port #{server.addr[1]}\n"
  loop do
    log << :accepting
    task.async(server.accept) { |_, client| serve(client, jobs) }
  end
end
