# As native.rb, with native_work.c as a C library.
LIBRARY = LibC.dlopen(ARGV[0], LibC::RTLD_LAZY)

def in_c(name, number : Int64) : Int64
  Proc(Int64, Int64).new(LibC.dlsym(LIBRARY, name), Pointer(Void).null).call(number)
end

@[NoInline]
def create_call
  in_c("leak_buffer", 32_768) # the leak
  nil
end

puts "ready"
STDOUT.flush
while line = gets
  name, text = line.split
  number = text.to_i64
  if name == "calls"
    number.times do
      create_call
      LibC.free(LibC.malloc(5000))
      sleep 500.microseconds
    end
    puts number
  else
    puts in_c(name, number)
  end
  STDOUT.flush
end
