# A service with everything wrong, and with markup in its names. With "cluster" it is a parent of
# two workers, of which only the second is troubled.
HOSTILE = '<img src=x onerror=window.hacked=1></script>]]>'
Entry = Object.const_set("Entry\u202e", Struct.new(:body)) # a constant takes no markup, but this

eval(<<~RUBY, binding, "#{HOSTILE}.rb")
  def churn = 100_000.times { |number| number * number }
RUBY

def deadlock
  locks = [Mutex.new, Mutex.new]
  threads = [locks, locks.reverse].map do |first, second|
    Thread.new do
      Thread.current.name = HOSTILE
      first.lock
      Thread.pass until second.locked?
      second.lock
    end
  end
  Thread.pass until threads.all?(&:stop?)
end

def troubled
  $0 = HOSTILE
  $secret = %w[hunter 2-].join * 100_000
  $trail = Array.new(6000) { Entry.new('x' * 1000) }
  deadlock
  puts "ready #{Process.pid}"
  loop do
    churn
    $trail << Entry.new('x' * 50_000)
    sleep 0.02
  end
end

$stdout.sync = true
troubled unless ARGV == ['cluster']
fork { sleep }
fork { troubled }
sleep
