# One fiber in each state. The main fiber ends up hogging the thread, so that none of them changes.
class Parser(T)
  def descend(depth, channel)
    return descend(depth - 1, channel) if depth > 0
    {puts("caller #{caller.join('|')}"), channel.receive}
  end
end

def bottomless(depth, channel)
  depth == 0 ? channel.receive : bottomless(depth - 1, channel)
end

def nap(seconds)
  sleep seconds
end

never = Channel(Int32).new
wake = Channel(Int32).new
spawn(name: "nested") { Parser(String).new.descend(5, never) }
spawn(name: "bottomless") { bottomless(20_000, never) }
spawn(name: "woken") { wake.receive }
spawn(name: "yielding") { loop { Fiber.yield } }
spawn nap(1000), name: "napping" # the spawn of a call
spawn(name: "odd \e[31m|<b>\n\xff") { sleep }
spawn(name: "finished") { }
200.times { spawn { never.receive } } # the crowd
Fiber.yield

wake.send(1)
spawn(name: "unstarted") { } # the late spawn
Fiber.current.name = "hog"
Fiber.unsafe_each { |fiber| puts "fiber 0x#{fiber.object_id.to_s(16)}" }
puts "ready"
loop { LibC.sleep(1000) } # the hogging

lib LibC
  fun sleep(seconds : UInt) : UInt
end
