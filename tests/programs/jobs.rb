# Sidekiq with six workers, on the Redis at the socket ARGV[0]. Three jobs share a pool of two
# connections to a server that never answers, and two are in a deadlock. Each prints its id and
# when it began.
require "logger"
require "monitor"
require "socket"
require "active_job"
require "sidekiq/cli"
$stdout.sync = true
ENV["REDIS_URL"] = "unix://#{ARGV[0]}"
ActiveJob::Base.logger = Logger.new(nil)
ActiveJob::Base.queue_adapter = :sidekiq

SILENT = TCPServer.new("127.0.0.1", 0)
module Billing
  POOL = ConnectionPool.new(size: 2, timeout: 900) { TCPSocket.new("127.0.0.1", SILENT.addr[1]) }
end
LOCKS = { "a" => Monitor.new, "b" => Monitor.new }.freeze
LOCKED = Queue.new

def announce(id)
  $stdout.write("began #{id} #{Process.clock_gettime(Process::CLOCK_MONOTONIC)}\n")
end

class ChargeJob
  include Sidekiq::Worker
  def perform(_account, _card)
    announce(jid)
    Billing::POOL.with(&:gets) # the charge
  end
end

class SwapJob < ActiveJob::Base
  def perform(first, second)
    announce(provider_job_id)
    LOCKS[first].synchronize do
      LOCKED << first
      sleep 0.01 until LOCKED.size == 2
      LOCKS[second].enter
    end
  end
end

3.times { |account| ChargeJob.perform_async(account, { "number" => "hunter2" }) }
SwapJob.perform_later("a", "b")
SwapJob.perform_later("b", "a")
puts "silent #{SILENT.addr[1]}"
Sidekiq::CLI.instance.tap { |cli| cli.parse(["-c", "6", "-r", $LOADED_FEATURES.grep(/\/monitor\.rb$/).first]) }.run
