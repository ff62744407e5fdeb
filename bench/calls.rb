# Work that is nearly all calls. For each line of input, prints the CPU seconds that it takes.
$stdout.sync = true

class Basket
  def initialize
    @prices = (1..20).to_a
  end

  def total
    @prices.sum { |price| taxed(price) }.to_s.size + fibonacci(8)
  end

  def taxed(price)
    price.abs * 2
  end

  def fibonacci(number)
    number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2)
  end

  def never_called; end
end

def seconds
  basket = Basket.new
  Array.new(5) do
    began = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
    4000.times { basket.total }
    Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) - began
  end.min
end

puts RUBY_VERSION
while (line = $stdin.gets)
  case line.chomp
  when "hooked"
    sleep 0.01 until TracePoint.stat.values.sum(&:first) > 0
    puts seconds
  when "ruby-prof"
    require "ruby-prof"
    RubyProf::Profile.profile { puts seconds }
  else
    puts seconds
  end
end
