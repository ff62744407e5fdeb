Order = Struct.new(:number)

def wait_for_order = Fiber.yield

$orders = Array.new(5000) { |number| Order.new(number) }
$fibers = Array.new(3) { Fiber.new { wait_for_order }.tap(&:resume) }
puts "ready"
$stdout.flush
sleep
