# Fibers that wait under a fiber scheduler, and a second Ractor that waits too.
Warning[:experimental] = false

# It parks every fiber for good.
class Parking
  def initialize
    @fibers = []
  end

  def fiber(&block)
    @fibers << Fiber.new(blocking: false, &block)
    @fibers.last.tap(&:resume)
  end

  def block(*) = Fiber.yield
  def kernel_sleep(*) = Fiber.yield
  def io_wait(*) = Fiber.yield
  def unblock(*) = nil
end

reader, $writer = IO.pipe
lock = Mutex.new
host = Thread.new do
  Fiber.set_scheduler(Parking.new)
  Fiber.schedule { lock.synchronize { sleep 1000 } } # holds the lock
  Fiber.schedule { lock.lock } # wants the lock
  Fiber.schedule { Queue.new.pop } # pops
  Fiber.schedule { reader.read(1) } # reads
  $scheduled = true
  sleep
end
Thread.pass until $scheduled && host.stop?
$ractor = Ractor.new { Ractor.receive } # receives

puts "ready #{reader.fileno}"
$stdout.flush
$stdin.read
exit!(0)
