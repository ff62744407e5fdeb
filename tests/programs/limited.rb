# A service that lives inside limits. It holds ARGV[0] objects, and keeps doing the work that ARGV[1]
# names. A line of input names other work, and is answered once that has been done.
class Item
  def initialize(number)
    @name = "item #{number}"
  end

  def size
    @name.size
  end
end

# Ruby's own would stay in its cache of threads, and hold their places.
def burst_of_threads
  require "fiddle"
  libc = Fiddle.dlopen(nil)
  c = ->(name, count) { Fiddle::Function.new(libc[name], [Fiddle::TYPE_VOIDP] * count, Fiddle::TYPE_INT) }
  before = Dir.children("/proc/self/task")
  threads = Array.new(4) do
    (" " * 8).tap { |id| abort "no thread" if c.("pthread_create", 4).call(id, 0, libc["usleep"], 10_000) != 0 }
  end
  started = Dir.children("/proc/self/task") - before
  threads.each { |id| c.("pthread_detach", 1).call(id.unpack1("Q")) }
  # The timer of `tracing on --for` may have started among them, and lasts.
  of_ruby = -> { Thread.list.map { |thread| thread.native_thread_id.to_s } }
  sleep 0.001 while (started - of_ruby.()).any? { |task| File.exist?("/proc/self/task/#{task}") }
end

WORK = {
  "nothing" => -> {},
  "churn" => -> { 2000.times { |number| Item.new(number).size } },
  "rewrite" => -> { ITEMS.each { |item| item.instance_variable_set(:@name, item) } },
  "leak" => -> { 4000.times { ITEMS << Object.new } },
  "hoard" => -> { 300_000.times { ITEMS << Object.new } },
  "burst" => -> { Array.new(900_000) { Object.new }.then { GC.start } },
  "burst in a worker" => -> { Process.wait2(fork { WORK["burst"].call })[1].success? || abort },
  "threads" => -> { burst_of_threads },
  "map" => -> { ("x" * (100 << 20)).clear }
}.freeze

$stdout.sync = true
ITEMS = Array.new(Integer(ARGV.fetch(0))) { |number| Item.new(number) }
work = WORK.fetch(ARGV.fetch(1, "nothing"))
work.call
# A heap grows between collections, so its lasting size shows only after some.
collections = GC.count + 3
work.call while ARGV[1] == "churn" && GC.count < collections
puts "ready"
loop do
  next work.call unless IO.select([$stdin], nil, nil, 0.02)

  work = WORK.fetch($stdin.gets&.chomp || exit)
  work.call
  puts "done"
end
