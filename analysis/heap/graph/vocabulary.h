#pragma once

#include <string_view>

// The names that analyses give a meaning to. A runtime that has such things lists them under these.
namespace biopsy {

inline constexpr std::string_view kFiberType = "Fiber";
inline constexpr std::string_view kThreadType = "Thread";
inline constexpr std::string_view kThreadOwnerType = "Ractor";  // it holds each running thread

inline constexpr std::string_view kBlockType = "Proc";  // its text may be the place of its code

// The root that holds what runs when an object is collected.
inline constexpr std::string_view kFinalizerRoot = "finalizers";

// The text of an internal object that holds a closure's variables.
inline constexpr std::string_view kClosureText = "env";

// What holds a class whose name has no "::".
inline constexpr std::string_view kTopNamespace = "Object";

}  // namespace biopsy
