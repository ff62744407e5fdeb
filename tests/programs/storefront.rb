# A Rails application under Puma's cluster, on a free port of loopback. ARGV is a folder, then how
# many workers, and how many threads each. /prices waits for the server at UPSTREAM_PORT.
# Each request adds a line to FOLDER/timers: its action, then its seconds in all, in the database,
# and at the upstream.
require "logger"
require "net/http"
require "rails"
require "action_controller/railtie"
require "active_record/railtie"
require "puma"
require "puma/configuration"
require "puma/launcher"

FOLDER = ARGV.fetch(0)
# The pool's reaper would change an idle heap after a minute.
ENV["DATABASE_URL"] = "sqlite3:#{FOLDER}/shop.db?pool=2&checkout_timeout=600&reaping_frequency=86400"
TIMERS = File.open("#{FOLDER}/timers", "a").tap { |file| file.sync = true }

class Storefront < Rails::Application
  config.root = FOLDER
  config.eager_load = true
  config.cache_classes = true
  config.secret_key_base = "none"
  config.logger = Logger.new(nil)
  config.log_level = :error
  config.hosts.clear
end
Storefront.initialize!

class Line < ActiveRecord::Base; end
ActiveRecord::Base.connection.execute(<<~SQL)
  CREATE TABLE lines AS WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 8000)
  SELECT id, id AS order_id, 'tea' AS note FROM n
SQL
ActiveRecord::Base.connection_pool.disconnect!

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC)
end

# Not a subscriber, which would time the other subscribers too. They ask the kernel for their
# processor time, and on a busy machine that is where it takes the processor away.
module QueryTimer
  def log(*arguments, **options)
    super do |*given|
      began = now
      yield(*given).tap { Thread.current[:in_database] += now - began }
    end
  end
end
ActiveRecord::ConnectionAdapters::SQLite3Adapter.prepend(QueryTimer)

class ApplicationController < ActionController::Base
  around_action do |_, action|
    Thread.current[:in_database] = @upstream = 0
    began = now
    action.call
    TIMERS.write("#{self.class}##{action_name} #{now - began} #{Thread.current[:in_database]} #{@upstream}\n")
  end
end

class OrdersController < ApplicationController
  def index
    render plain: (1..60).sum { |order| Line.where(order_id: order).to_a.size }
  end

  def health
    render plain: "ok"
  end

  # Needs native_work.c.
  def thumbnail
    render plain: leak_buffer(200_000)
  end

  # Waits inside a statement, which has the request's secret in it.
  def search
    connection = Line.connection
    connection.raw_connection.create_function("slowly", 1) { sleep }
    connection.select_all("SELECT slowly(#{connection.quote(params[:q])}) FROM lines WHERE id = 4711")
  end
end

class PricesController < ApplicationController
  def show
    began = now
    Net::HTTP.get(URI("http://127.0.0.1:#{ENV.fetch('UPSTREAM_PORT')}/#{params[:id]}")) # the upstream
    @upstream = now - began
    render plain: "priced"
  end
end

Rails.application.routes.draw do
  get "/orders" => "orders#index"
  get "/health" => "orders#health"
  get "/thumbnail" => "orders#thumbnail"
  get "/search" => "orders#search"
  get "/prices/:id" => "prices#show"
end

port = TCPServer.open("127.0.0.1", 0) { |free| free.addr[1] }
settings = Puma::Configuration.new do |puma|
  puma.app Rails.application
  puma.bind "tcp://127.0.0.1:#{port}"
  puma.workers Integer(ARGV.fetch(1))
  puma.threads Integer(ARGV.fetch(2)), Integer(ARGV.fetch(2))
  puma.preload_app!
  puma.environment "production"
  puma.quiet
end
$stdout.sync = true
launcher = Puma::Launcher.new(settings)
launcher.events.on_booted { puts "ready #{port}" }
launcher.run
