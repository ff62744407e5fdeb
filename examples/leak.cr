# A service that keeps an audit entry for every request, and never lets one go.
class Request
  def initialize(number : Int32)
    @path = "/orders/#{number}"
    @body = "x" * 600
  end
end

module Audit
  class Entry
    def initialize(@request : Request, @time : Time)
    end
  end

  @@trail = [] of Entry

  def self.record(request)
    @@trail << Entry.new(request, Time.utc)
  end
end

1.step do |number|
  Audit.record(Request.new(number))
  if number == 50_000
    puts "ready"
    STDOUT.flush
  end
  sleep 10.milliseconds if number >= 50_000
end
