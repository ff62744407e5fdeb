#pragma once

#include <string_view>

// The names that analyses give a meaning to. A runtime that has such things lists them under these.
namespace biopsy {

inline constexpr std::string_view kFiberType = "Fiber";
inline constexpr std::string_view kThreadType = "Thread";
inline constexpr std::string_view kThreadOwnerType = "Ractor";  // it holds each running thread

inline constexpr std::string_view kBlockType = "Proc";  // its text may be the place of its code

inline constexpr std::string_view kScopeType = "Binding";
inline constexpr std::string_view kTopLevelScope = "TOPLEVEL_BINDING";  // a constant

// The root that holds what runs when an object is collected.
inline constexpr std::string_view kFinalizerRoot = "finalizers";

// The text of an internal object that holds a closure's variables.
inline constexpr std::string_view kClosureText = "env";

// The text of an internal object that holds another object's variables.
inline constexpr std::string_view kFieldsText = "fields";

// The name of an object's reference to its class.
inline constexpr std::string_view kClassEdge = "class";

// The names of a map's references to a key that is an object, and then to that key's value.
inline constexpr std::string_view kKeyEdge = "(key)";
inline constexpr std::string_view kValueEdge = "(value)";

// Of a root.
inline bool is_global_variable(std::string_view name) {
  return name.starts_with('$');
}

// What holds a class whose name has no "::".
inline constexpr std::string_view kTopNamespace = "Object";

}  // namespace biopsy
