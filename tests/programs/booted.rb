# The application of storefront.rb, without a server. It serves a few requests, and sleeps.
require "objspace"
require "puma"
require "puma/launcher"
Puma::Launcher.prepend(Module.new { def run; end })
load File.expand_path("storefront.rb", __dir__)

3.times { Rails.application.call(Rack::MockRequest.env_for("/orders")).last.close }
GC.start
puts "ready"
$stdout.flush
sleep
