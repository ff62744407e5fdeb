#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "heap/heap.h"

namespace biopsy {

// For each object, the variable that holds it, as the source spells that: "Audit::TRAIL", "$cache",
// "App::BUS.@subscribers", "Order#@items", "seen in a block at app.rb:12". Empty where none is
// known. No name has a value of the program's in it. It takes a few passes over all references.
std::vector<std::string> name_objects(Heap& heap, std::span<const NodeId> objects,
                                      Monitor& monitor);

// For each path, the first that one of its objects has, short of a class. Each is held by the next.
std::vector<std::string> name_paths(const Heap& heap, std::vector<std::vector<NodeId>> paths,
                                    Monitor& monitor);

// All that a global, or a class's constant or variable, holds. It looks only at those.
std::unordered_map<NodeId, std::string> name_variables(const HeapGraph& graph);

// What a map calls its reference to a value: `["user:17"]`, or `[:name]` for a key that is a
// Symbol. Empty unless the graph has the key's text.
std::string name_by_key(const HeapGraph& graph, NodeId map, NodeId value);

}  // namespace biopsy
