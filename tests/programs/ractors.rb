# Loaded before holder.rb: three more Ractors allocate for ever, and each holds 9 known objects.
Warning[:experimental] = false

class HeldByRactor; end

3.times do
  Ractor.new(Ractor.current) do |main|
    held = Array.new(9) { HeldByRactor.new }
    main.send(:started)
    loop { [held, "text" * 9, { key: rand }] }
  end
  Ractor.receive
end
