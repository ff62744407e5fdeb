# Says where it keeps a string that it has made, and exits with 7.
kept = "crystal" * 3
puts kept.to_unsafe.address
exit 7
