# The application of tests/programs/storefront.rb, without a server, asking itself for one page for
# ever. It answers each line of input with its clock and the number of requests so far.
require "puma"
require "puma/launcher"
Puma::Launcher.prepend(Module.new { def run; end })
load File.expand_path("../tests/programs/storefront.rb", __dir__)

served = 0
serve = lambda do
  status, _, body = Rails.application.call(Rack::MockRequest.env_for("/orders"))
  abort "status #{status}" unless status == 200
  body.close
  served += 1
end
30.times { serve.call }
puts "ready #{Process.pid}"
loop do
  serve.call
  next unless IO.select([$stdin], nil, nil, 0)

  $stdin.gets || exit
  puts "#{now} #{served}"
end
