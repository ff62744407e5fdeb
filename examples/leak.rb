# A service that keeps an audit entry for every request, and never lets one go.
class Request
  def initialize(number)
    @path = "/orders/#{number}"
    @body = "x" * 600
  end
end

module Audit
  Entry = Struct.new(:request, :time)
  TRAIL = []

  def self.record(request)
    TRAIL << Entry.new(request, Time.now.to_f)
  end
end

1.step do |number|
  Audit.record(Request.new(number))
  if number == 50_000
    puts "ready"
    $stdout.flush
  end
  sleep 0.01 if number >= 50_000
end
