# Answers customers.rb as shop.rb does, through a pool of workers, on a free port of loopback.
require "http/server"

record Job, id : Int32, answer : Channel(String)

jobs = Channel(Job).new
lock = Mutex.new
4.times do
  spawn(name: "worker") do
    loop do
      job = jobs.receive
      lock.synchronize { sleep 2.milliseconds }
      job.answer.send(%({"id":#{job.id},"lines":20}))
    end
  end
end

server = HTTP::Server.new do |context|
  job = Job.new(context.request.path.split('/').last.to_i, Channel(String).new)
  jobs.send(job)
  context.response.print job.answer.receive
end
STDOUT << "port #{server.bind_tcp("127.0.0.1", 0).port}\n"
STDOUT.flush
server.listen
