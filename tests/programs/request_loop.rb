# Serves requests to a small Rails application with no server. A line of input runs stackprof for so
# many seconds, and prints the samples of each gem so far.
require "json"
require "rails"
require "action_controller/railtie"
require "stackprof"
$stdout.sync = true

class Store < Rails::Application
  config.root = ARGV.fetch(0)
  config.eager_load = true
  config.secret_key_base = "only for this test"
  config.logger = Logger.new(nil)
  config.hosts.clear
end

class OrdersController < ActionController::Base
  def show
    render json: { id: params[:id].to_i, lines: Array.new(5) { |line| { item: "item #{line}" } } }
  end
end

# A busy kernel preempts a thread where it asks for its CPU time. biopsy counts the wait that follows
# and stackprof does not, so on a loaded machine the two would measure different things.
ActiveSupport::Notifications::Event.prepend(Module.new { define_method(:now_cpu) { 0 } })

Store.initialize!
Store.routes.draw { resources :orders, only: :show }

def request
  Store.call(Rack::MockRequest.env_for("/orders/7")).last.close
end

def tally(profile, sums)
  raw = profile[:raw] || []
  until raw.empty?
    files = raw.shift(raw.shift).map { |id| profile[:frames][id][:file].to_s }
    gems = files.grep(%r{\A/}).map { |file| file[%r{/gems/([a-z_-]+)-\d[^/]*/lib/}, 1] }
    weight = raw.shift
    sums[:samples] += weight
    gems.compact.uniq.each { |gem| sums[:gems][gem][:total] += weight }
    sums[:gems][gems.last][:self] += weight if gems.last
  end
end

200.times { request }
sums = { samples: 0, gems: Hash.new { |all, gem| all[gem] = { gem: gem, self: 0, total: 0 } } }
puts "ready"
loop do
  20.times { request }
  next unless IO.select([$stdin], nil, nil, 0)

  seconds = Float($stdin.gets || exit)
  profile = StackProf.run(mode: :wall, interval: 500, raw: true, ignore_gc: true) do
    deadline = Time.now + seconds
    20.times { request } while Time.now < deadline
  end
  tally(profile, sums)
  puts "stackprof #{JSON.generate(samples: sums[:samples], gems: sums[:gems].values)}"
end
