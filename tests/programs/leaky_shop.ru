# A Rails application for a Puma cluster, which keeps a record of every request for ever.
require "rails"
require "action_controller/railtie"

class LeakyShop < Rails::Application
  config.root = ENV.fetch("SHOP_ROOT")
  config.eager_load = true
  config.secret_key_base = "only for this test"
  config.logger = Logger.new(nil)
  config.hosts.clear
end

Visit = Struct.new(:path, :notes)

class VisitsController < ActionController::Base
  PRODUCTS = Array.new(20_000) { |id| "product #{id}" }
  RECENT = {}
  HISTORY = []

  def show
    RECENT[params[:id]] = "page #{params[:id]}"
    RECENT.shift if RECENT.size > 30
    HISTORY << Visit.new(request.path, Array.new(20) { |line| "note #{line} " * 20 })
    render plain: Process.pid.to_s
  end
end

LeakyShop.initialize!
LeakyShop.routes.draw { resources :visits, only: :show }
run LeakyShop
