# Damages the third of five parked fibers in the way that its argument names.
lib LibC
  fun pause : Int
end

class Fiber
  def damage(how, first)
    link = pointerof(@next).as(UInt64*)
    case how
    when "cycle"   then link.value = first.object_id
    when "wild"    then link.value = 0x10
    when "foreign" then link.value = how.object_id
    when "cut"     then link.value = 0
    when "pointer" then @context.stack_top = Pointer(Void).new(0x10)
    when "return"  then @context.stack_top.as(UInt64*)[7] = 0x4141414141414141
    when "unmap"   then LibC.munmap(@stack, @stack_bottom - @stack)
    end
  end

  # What LinkedList#push has done before it moves the tail.
  def self.half_push
    pointerof(fibers.@tail).value = fibers.@tail.not_nil!.previous
  end

  # What LinkedList#delete has done before it moves the tail.
  def self.half_delete
    fibers.@tail.not_nil!.previous.not_nil!.next = nil
  end
end

GC.disable
fibers = (1..5).map { |number| spawn(name: "parked #{number}") { sleep } }
Fiber.yield
case ARGV[0]
when "half-push"   then Fiber.half_push
when "half-delete" then Fiber.half_delete
else                    fibers[2].damage(ARGV[0], fibers[0])
end
# Not `puts`, which allocates: the heap could grow into an unmapped stack.
LibC.write(1, "ready\n", 6)
loop { LibC.pause }
