# Keeps 500 entries, and as many more for each "grow". "churn" makes garbage of the same types.
class Entry
  def initialize(@note : String)
  end
end

module Ledger
  class_getter entries = [] of Entry
  class_getter oddities = [] of String
  class_property passing : Entry?

  def self.grow
    500.times { entries << Entry.new("entry #{entries.size}") }
  end
end

Ledger.grow
Ledger.oddities << "quote \" newline \n é #{Process.pid}" << "long " * 1000 + "needle"
puts "ready"
STDOUT.flush
while line = gets
  Ledger.grow if line == "grow"
  2000.times { |i| Ledger.passing = Entry.new("passing #{i}") }
  Ledger.passing = nil
  GC.collect
  puts "done"
  STDOUT.flush
end
