# As crashes.rb, with crashes.c as a C library. Crystal's handler of faults exits without a core,
# so a third argument takes it away.
LIBRARY = LibC.dlopen(ARGV[0], LibC::RTLD_NOW)

@[NoInline]
def resize(how)
  Proc(UInt8*, Nil).new(LibC.dlsym(LIBRARY, "die_in_c"), Pointer(Void).null).call(how.to_unsafe) # the crash
  puts "it lives"
end

@[NoInline]
def recurse(depth) : Int32
  recurse(depth &+ 1) &+ ARGV.size if ARGV.size > 0
  puts depth
  depth
end

if ARGV[2]?
  {LibC::SIGSEGV, LibC::SIGBUS}.each do |signal|
    LibC.signal(signal, LibC::SighandlerT.new(Pointer(Void).null, Pointer(Void).null))
  end
end
spawn(name: "idle") { Channel(Nil).new.receive }
spawn(name: "worker") { ARGV[1] == "overflow" ? recurse(0) : resize(ARGV[1]) }
sleep
