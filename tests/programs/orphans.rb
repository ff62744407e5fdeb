# Threads named "lost ..." can never wake. Those named "held ..." can, each by another way.
def start(name, &block)
  Thread.new do
    Thread.current.name = name
    block.call
  end
end

def receiver(name)
  queue = Queue.new
  start(name) { queue.pop }
  queue
end

def start_lost
  5.times { receiver("lost receiver") }
  start("lost sender") { SizedQueue.new(1).then { |queue| queue << 1 << 2 } }
  ping, pong = Queue.new, Queue.new
  start("lost ping") { pong << ping.pop }
  start("lost pong") { ping << pong.pop }
end

def hold_in_sleeper(queue)
  start("held sleeper") { sleep; queue.close }
end

def hold_in_receiver(queue)
  start("held middleman") { queue << $mailbox.pop }
end

def hold_in_trap(queue)
  trap("USR1") { queue.close }
end

def start_held
  $mailbox = receiver("held by a global")
  hold_in_sleeper(receiver("held by a sleeper"))
  hold_in_receiver(receiver("held by a receiver"))
  hold_in_trap(receiver("held by a trap"))
  $thread = start("held as a thread") { Queue.new.pop }
end

# Each step has a thread of its own, so that none leaves words on a stack that lives on.
Thread.new { start_lost; nil }.join
Thread.new { start_held; nil }.join
Thread.new do
  Thread.pass until Thread.list.all? { |thread| thread == Thread.current || thread.stop? }
  $stdout.syswrite "ready\n"
end.join
$stdin.read
