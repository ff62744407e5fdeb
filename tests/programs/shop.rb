# A small Rails application, served by Puma on a free port of loopback, which it prints.
require "rails"
require "action_controller/railtie"
require "puma"
require "puma/server"

class Shop < Rails::Application
  config.root = ARGV.fetch(0)
  config.eager_load = true
  config.secret_key_base = "only for this test"
  config.logger = Logger.new(nil)
  config.hosts.clear
end

Order = Struct.new(:id, :lines)

class OrdersController < ActionController::Base
  def show
    order = Order.new(params[:id].to_i, Array.new(20) { |line| "item #{line}" })
    render json: { id: order.id, lines: order.lines.size }
  end
end

Shop.initialize!
Shop.routes.draw { resources :orders, only: :show }

server = Puma::Server.new(Shop, Puma::Events.strings, min_threads: 1, max_threads: 5)
port = server.add_tcp_listener("127.0.0.1", 0).addr[1]
serving = server.run
$stdout.syswrite "port #{port}\n"
serving.join
