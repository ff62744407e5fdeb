# Switches fibers as fast as it can, for a large trace: pairs that talk over channels, and sleepers.
200.times do |pair|
  questions = Channel(Int32).new
  answers = Channel(String).new
  spawn(name: "client #{pair}") do
    loop do
      questions.send(pair)
      answers.receive
      sleep rand(200).microseconds if rand(8) == 0
    end
  end
  spawn(name: "server #{pair}") do
    loop do
      answers.send(questions.receive.to_s)
      Fiber.yield if rand(4) == 0
    end
  end
end
sleep
