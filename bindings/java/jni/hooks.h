#pragma once

#include <ndops/training.h>

#include <functional>

#include "packet.h"

// Callbacks that ndops may keep and call on any thread, and the other things that readers and trainers share.

namespace ndops::jni {

/// A context for ndops to keep, whose deleter is Reference::let_go. It refers to an io.ndops.Hook.
using Hook = std::unique_ptr<Reference>;

/// Calls the hook with what `write` puts in a reply. What it throws becomes the failure's cause, and is thrown again to
/// the Java code whose call that ends.
ndops_status call_hook(void* hook, const std::function<void(Reply&)>& write, int64_t* result = nullptr) noexcept;

/// Reads an io.ndops.TextOptions.
std::vector<ndops_option> options_in(Packet& packet);
jlongArray send_options(JNIEnv* env, ndops_status (*list)(const ndops_option**, size_t*)) noexcept;

using Layout = std::unique_ptr<ndops_layout, decltype(&ndops_layout_release)>;
/// Reads an io.ndops.BatchLayout.
Layout layout_in(JNIEnv* env, Packet& packet, jobjectArray transforms);

inline const ndops_reader* reader_of(jlong handle) { return pointer<const ndops_reader>(handle); }

}  // namespace ndops::jni
