# Obeys one order a line, and answers each with what its collector says of itself.
$stdout.sync = true

class Till
  def total
    sleep 0.02
  end
end

def deadlock
  locks = [Mutex.new, Mutex.new]
  threads = [locks, locks.reverse].map do |first, second|
    Thread.new do
      first.lock
      Thread.pass until second.locked?
      second.lock
    end
  end
  Thread.pass until locks.all?(&:locked?) && threads.all?(&:stop?)
end

def worker(bytes)
  reader, writer = IO.pipe
  pid = fork do
    $ballast = "x" * bytes
    writer.puts
    sleep
  end
  reader.gets
  puts "worker #{pid}"
end

$kept = Array.new(100_000) { Object.new }
$fibers = Array.new(5) { Fiber.new { Fiber.yield }.tap(&:resume) }
3.times { GC.start }
GC.disable
page = GC::INTERNAL_CONSTANTS[:HEAP_PAGE_SIZE] || 16_384

loop do
  puts "ready #{GC.count} #{GC.stat(:heap_allocated_pages) * page} #{GC.stat[:time] || -1}"
  case $stdin.gets&.chomp
  when "grow" then $ballast = "x" * (200 << 20)
  when "shrink" then $ballast.clear
  when "deadlock" then deadlock
  when "call" then 5.times { Till.new.total }
  when "fork" then [0, 0, 100 << 20].each { |bytes| worker(bytes) }
  when nil then exit!(0)
  end
end
